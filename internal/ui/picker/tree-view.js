// Renders rows as an ARIA tree. The tree element keeps the focus, and aria-activedescendant names the active row.
import { createBadge, createElement } from "./dom.js";

/** @typedef {import("./rows.js").Row} ViewRow */

/**
 * @param {HTMLElement} element
 * @param {import("./rows.js").RowContent} content
 */
function renderRow(element, content) {
  const { kind, depth, label, badges = [], detail, errorMessage, expanded, selected, disabled, loading } = content;
  element.className = `row ${kind}`;
  element.part.value = selected ? "row selected" : "row";
  element.style.setProperty("--depth", String(depth));
  element.ariaLevel = String(depth + 1);
  element.ariaPosInSet = content.position?.toString() ?? null;
  element.ariaSetSize = content.setSize?.toString() ?? null;
  element.ariaExpanded = expanded?.toString() ?? null;
  element.ariaSelected = selected?.toString() ?? null;
  // A row that can be expanded is operable, even if it cannot be selected.
  element.ariaDisabled = disabled && expanded === undefined ? "true" : null;
  element.ariaBusy = loading ? "true" : null;
  element.classList.toggle("unselectable", Boolean(disabled));

  const body = createElement(
    "span",
    { class: "body" },
    createElement("span", { class: "label", part: "label" }, label),
    ...badges.map(createBadge),
  );
  if (detail) body.append(createElement("span", { class: "detail", part: "detail" }, detail));
  if (errorMessage) {
    const retryLink = createElement("span", { class: "retry" }, "Retry");
    body.append(createElement("span", { class: "row-error", part: "error" }, errorMessage, " ", retryLink));
  }
  element.replaceChildren(createElement("span", { class: "toggle" }), body);
  if (content.hasSelectButton) {
    // Keyboard users press Enter on the row, so the button is not a separate control for screen readers.
    element.append(createElement("span", { class: "select", part: "select", "aria-hidden": "true" }, "Select"));
  }
}

export class TreeView {
  element = createElement("div", { role: "tree", part: "tree", tabindex: "0" });
  /** @type {ViewRow[]} */
  rows = [];
  activeIndex = 0;
  /** @type {Map<string, {element: HTMLElement, signature: string}>} */
  #rendered = new Map();
  #nextId = 0;
  /** Waits for a tree that is not displayed, as in a closed dialog, and so cannot scroll. */
  #displayObserver = new ResizeObserver(() => this.element.clientHeight > 0 && this.centerActiveRow());

  get activeRow() {
    return this.rows[this.activeIndex];
  }

  /**
   * Updates the DOM, and changes only the rows that differ.
   * @param {ViewRow[]} rows
   */
  render(rows) {
    const previousActive = this.activeRow;
    const keys = new Set(rows.map(({ key }) => key));
    for (const [key, { element }] of this.#rendered) {
      if (keys.has(key)) continue;
      element.remove();
      this.#rendered.delete(key);
    }
    let nextElement = this.element.firstElementChild;
    for (const { key, content } of rows) {
      const previous = this.#rendered.get(key);
      const element = previous?.element ?? createElement("div", { role: "treeitem", id: `row-${this.#nextId++}` });
      const signature = JSON.stringify(content);
      if (signature !== previous?.signature) renderRow(element, content);
      this.#rendered.set(key, { element, signature });
      if (element === nextElement) nextElement = element.nextElementSibling;
      else this.element.insertBefore(element, nextElement);
    }
    this.rows = rows;
    this.setActiveIndex(this.#findSuccessorIndex(previousActive));
  }

  /** @param {number} index Clamped to the existing rows. */
  setActiveIndex(index) {
    this.activeIndex = Math.max(0, Math.min(index, this.rows.length - 1));
    this.element.querySelector(".active")?.classList.remove("active");
    const element = this.element.children[this.activeIndex];
    element?.classList.add("active");
    if (element) this.element.setAttribute("aria-activedescendant", element.id);
    else this.element.removeAttribute("aria-activedescendant");
  }

  /** @param {string} key */
  findIndex(key) {
    return this.rows.findIndex((row) => row.key === key);
  }

  /**
   * Returns the index of the row that contains `target`, or -1.
   * @param {Element} target
   */
  findIndexOfElement(target) {
    return [...this.element.children].findIndex((element) => element.contains(target));
  }

  /** Scrolls the tree, and the page if necessary. */
  scrollActiveRowIntoView() {
    this.element.children[this.activeIndex]?.scrollIntoView({ block: "nearest" });
  }

  /** Scrolls only the tree, for changes that the user did not make in it. */
  centerActiveRow() {
    if (this.element.clientHeight === 0) return this.#displayObserver.observe(this.element);
    this.#displayObserver.disconnect();
    const element = this.element.children[this.activeIndex];
    if (element instanceof HTMLElement) this.element.scrollTop = element.offsetTop - this.element.clientHeight / 2;
  }

  /**
   * Scrolls only the tree, and only as far as necessary.
   * @param {number} index
   */
  scrollToRow(index) {
    const element = this.element.children[index];
    if (!(element instanceof HTMLElement)) return;
    const minScrollTop = element.offsetTop + element.offsetHeight - this.element.clientHeight;
    this.element.scrollTop = Math.min(element.offsetTop, Math.max(minScrollTop, this.element.scrollTop));
  }

  /** @param {ViewRow | undefined} previousActive */
  #findSuccessorIndex(previousActive) {
    if (!previousActive) return 0;
    const { key, level, content } = previousActive;
    // After "Show more", the first row of the new page has the index that the action had.
    if (content.kind === "action" && this.activeRow?.level === level) return this.activeIndex;
    const index = this.findIndex(key);
    return index >= 0 ? index : this.rows.findIndex((row) => row.level === level);
  }
}
