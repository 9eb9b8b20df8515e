// Connects a tree's state to its view and to the filter input, and handles pointer and keyboard input.
import { createElement } from "./dom.js";
import { buildRows } from "./rows.js";
import { TreeNode } from "./tree-node.js";
import { TreeView } from "./tree-view.js";

/**
 * @typedef {object} ControllerCallbacks
 * @property {(value: string) => void} onSelect
 * @property {(root: TreeNode) => void} onRender
 * @property {(matchCount: number) => void} onFilter
 * @property {(error: import("./errors.js").RequestError) => void} onError
 */

const FILTER_DEBOUNCE_MS = 120;

export class TreeController {
  view = new TreeView();
  filterInput = createElement("input", { type: "search", part: "filter", maxlength: "255", autocomplete: "off" });
  #callbacks;
  #abortController = new AbortController();
  /** @type {{root: TreeNode, source: TreeSource} | undefined} */
  #tree;
  #selectedValue = "";
  /** Incremented by each selection, so that a slow directory cannot overwrite a later one. */
  #selectionGeneration = 0;
  /** @type {TreeNode | undefined} The level that filterInput applies to. */
  #filterLevel;
  /** @type {TreeNode | null} The level last typed in. filterInput stays on it until it loses the focus. */
  #typedLevel = null;

  /** @param {ControllerCallbacks} callbacks */
  constructor(callbacks) {
    this.#callbacks = callbacks;
    this.view.element.addEventListener("click", (event) => this.#handleClick(event));
    this.view.element.addEventListener("keydown", (event) => this.#handleTreeKey(event));
    this.filterInput.addEventListener("keydown", (event) => this.#handleFilterKey(event));
    this.filterInput.addEventListener("input", (event) => this.#handleFilterInput(event));
  }

  /**
   * Replaces the tree, and reveals the selected value in the new one.
   * @param {TreeSource} source
   * @param {boolean} revalidate
   */
  async load(source, revalidate) {
    this.abortRequests();
    const { signal } = this.#abortController;
    const root = new TreeNode({ source, signal, onUpdate: () => this.#render(), onError: this.#callbacks.onError });
    this.#tree = { root, source };
    if (await root.expand(revalidate)) await this.revealSelection();
  }

  abortRequests() {
    this.#abortController.abort();
    this.#abortController = new AbortController();
    this.#tree = undefined;
  }

  /** @param {string} value */
  setSelectedValue(value) {
    this.#selectedValue = value;
    this.#selectionGeneration++;
    this.#render();
  }

  async revealSelection() {
    const generation = this.#selectionGeneration;
    const node = this.#selectedValue ? await this.#tree?.root.reveal(this.#selectedValue) : undefined;
    if (!node || generation !== this.#selectionGeneration) return;
    this.#activateRow(this.view.findIndex(node.entry.value));
    this.view.centerActiveRow();
  }

  #render() {
    if (!this.#tree) return;
    const { root, source } = this.#tree;
    this.view.render(buildRows(root, { selectedValue: this.#selectedValue, emptyText: source.emptyText }));
    this.#updateFilterLevel();
    this.#callbacks.onRender(root);
  }

  /** @param {number} index */
  #activateRow(index) {
    this.view.setActiveIndex(index);
    this.#updateFilterLevel();
  }

  /** The filter applies to the active row's children if they are displayed, and otherwise to its siblings. */
  #updateFilterLevel() {
    const { node, level } = this.view.activeRow ?? {};
    const target = node?.expanded && !node.isEmpty ? node : level;
    const isTyping = this.filterInput.matches(":focus") && this.#filterLevel === this.#typedLevel;
    if (isTyping && level) return;
    this.#filterLevel = target;
    this.filterInput.value = target?.filter ?? "";
    this.filterInput.placeholder = target?.parent ? `Filter in ${target.entry.value}` : "Filter";
    this.filterInput.ariaLabel = this.filterInput.placeholder;
  }

  /** @param {import("./rows.js").Row} row */
  async #selectRow({ node, runAction }) {
    if (!node) return runAction?.();
    if (node.entry.disabledReason) return node.expanded ? node.collapse() : node.expand();
    const generation = ++this.#selectionGeneration;
    const expansion = node.entry.expandable && node.expand();
    if (this.#tree?.source.verifiesSelection && !(await expansion)) return;
    if (generation === this.#selectionGeneration) this.#callbacks.onSelect(node.entry.value);
  }

  /** @param {MouseEvent} event */
  #handleClick(event) {
    const target = /** @type {Element} */ (event.target);
    const index = this.view.findIndexOfElement(target);
    const row = this.view.rows[index];
    if (!row) return;
    this.#activateRow(index);
    if (!row.node?.entry.expandable || !target.matches(".toggle, .retry")) void this.#selectRow(row);
    else if (row.node.expanded) row.node.collapse();
    else void row.node.expand();
  }

  /** @param {KeyboardEvent} event */
  #handleTreeKey(event) {
    const { activeRow: row, activeIndex: index, rows } = this.view;
    const hasModifier = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (!row || hasModifier) return;
    const { node, level } = row;
    /** @type {Record<string, () => unknown>} */
    const actions = {
      ArrowDown: () => this.#activateRow(index + 1),
      ArrowUp: () => this.#activateRow(index - 1),
      PageDown: () => this.#activateRow(index + 10),
      PageUp: () => this.#activateRow(index - 10),
      Home: () => this.#activateRow(0),
      End: () => this.#activateRow(rows.length - 1),
      ArrowRight: () => {
        if (node && rows[index + 1]?.level === node) this.#activateRow(index + 1);
        else if (node?.entry.expandable) void node.expand();
      },
      ArrowLeft: () => {
        if (node?.expanded) node.collapse();
        else if (level.parent) this.#activateRow(this.view.findIndex(level.entry.value));
      },
      Enter: () => this.#selectRow(row),
      " ": () => this.#selectRow(row),
    };
    const runAction = actions[event.key];
    if (runAction) {
      event.preventDefault();
      runAction();
      this.view.scrollActiveRowIntoView();
    } else if (event.key.length === 1 || event.key === "Backspace") {
      this.filterInput.focus(); // the browser then applies the key to the input
      if (this.#filterLevel?.isFilterAutomatic) this.filterInput.select();
    }
  }

  /** @param {KeyboardEvent} event */
  async #handleFilterKey(event) {
    if (event.isComposing || (event.key !== "ArrowDown" && event.key !== "Enter")) return;
    event.preventDefault();
    const level = this.#filterLevel;
    await level?.waitUntilLoaded();
    if (!this.filterInput.matches(":focus")) return;
    const index = this.view.rows.findIndex((row) => row.node && row.level === level);
    this.view.element.focus();
    if (index >= 0) this.#activateRow(index);
    this.view.scrollActiveRowIntoView();
  }

  /** @param {Event} event */
  async #handleFilterInput(event) {
    event.stopPropagation(); // the element's own input event means that its value has changed
    const level = this.#filterLevel;
    this.#typedLevel = level ?? null;
    const filter = this.filterInput.value.trim();
    if (!level || filter === level.filter || !(await level.setFilter(filter, FILTER_DEBOUNCE_MS))) return;
    this.#callbacks.onFilter(level.totalCount);
    if (!this.filterInput.matches(":focus")) return;
    this.view.setActiveIndex(this.view.rows.findIndex((row) => row.level === level));
    this.view.centerActiveRow();
  }
}
