// The shadow DOM around the tree: toolbar, loading and error states, and the selected value.
import { createBadge, createElement } from "./dom.js";
import styleText from "./picker.css";

// A constructed style sheet needs no 'unsafe-inline' in the embedding page's Content-Security-Policy.
const styleSheet = new CSSStyleSheet();
styleSheet.replaceSync(styleText);

/**
 * @param {string} text
 * @param {() => unknown} onClick
 */
function createButton(text, onClick) {
  const button = createElement("button", { type: "button", part: "button" }, text);
  button.addEventListener("click", onClick);
  return button;
}

export class Panel {
  #treeElement;
  #fieldset;
  #clearButton;
  #retryButton;
  #verifyButton;
  #message = createElement("p", { part: "message" }, "Loading…");
  #placeholder = createElement("div", { class: "placeholder" }, this.#message);
  #valueText = createElement("bdi", { dir: "ltr" });
  #value = createElement("span", { class: "value", part: "value" }, this.#valueText);
  #valueState = createElement("span", { class: "value-state" });
  #validationText = createElement("span", { role: "alert" });
  #validation = createElement("p", { class: "validation", part: "validation" }, this.#validationText);
  #retryStatus = createElement("p", { class: "retry-status", part: "status", role: "status" });
  #liveRegion = createElement("span", { class: "visually-hidden", role: "status" });
  #restoresFocus = false;

  /**
   * @param {ShadowRoot} shadowRoot
   * @param {import("./tree-controller.js").TreeController} controller
   * @param {{onReload: () => unknown, onClear: () => unknown, onRetry: () => unknown}} callbacks
   */
  constructor(shadowRoot, { view, filter }, { onReload, onClear, onRetry }) {
    this.#treeElement = view.element;
    this.#retryButton = createButton("Retry", () => {
      this.#restoresFocus = true;
      onReload();
    });
    this.#clearButton = createButton("Clear", () => {
      this.#treeElement.focus();
      onClear();
    });
    this.#verifyButton = createButton("Verify again", () => {
      this.#treeElement.focus();
      onRetry();
    });
    this.#placeholder.append(this.#retryButton);
    this.#validation.append(this.#verifyButton);
    this.#treeElement.hidden = true;
    this.#retryButton.hidden = true;
    this.#fieldset = createElement(
      "fieldset",
      { part: "frame", role: "none" },
      createElement("div", { class: "toolbar", part: "toolbar" }, filter.input, createButton("Reload", onReload)),
      this.#placeholder,
      this.#treeElement,
      this.#retryStatus,
      createElement("div", { class: "footer", part: "footer" }, this.#value, this.#valueState, this.#clearButton),
      this.#validation,
    );
    shadowRoot.adoptedStyleSheets = [styleSheet];
    shadowRoot.append(this.#fieldset, this.#liveRegion);
  }

  /** @param {import("./tree-node.js").TreeNode} root */
  renderState({ loaded, loading, filter, error }) {
    const hasRows = loaded || filter !== "";
    const errorMessage = error?.message ?? "";
    this.#treeElement.hidden = !hasRows;
    this.#placeholder.hidden = hasRows;
    this.#placeholder.classList.toggle("failed", errorMessage !== "");
    this.#message.textContent = errorMessage || "Loading…";
    this.#retryButton.hidden = !errorMessage;
    if (loading || !this.#restoresFocus) return;
    // The Retry button lost the focus when it was hidden.
    this.#restoresFocus = false;
    if (document.activeElement === document.body) (loaded ? this.#treeElement : this.#retryButton).focus();
  }

  /**
   * @param {import("./selection.js").SelectionState} selection
   * @param {string} customMessage
   */
  renderSelection({ value, entry, error, isPending }, customMessage) {
    this.#valueText.textContent = value || "Nothing selected";
    this.#value.title = value;
    this.#value.classList.toggle("empty", !value);
    const warnings = entry?.badges.filter(({ severity }) => severity === "warning") ?? [];
    this.#valueState.replaceChildren(...(isPending ? ["Verifying…"] : warnings.map(createBadge)));
    this.#clearButton.hidden = !value;

    const message = error?.message ?? (entry ? customMessage : "");
    if (message !== this.#validationText.textContent) this.#validationText.textContent = message;
    this.#validation.hidden = !message;
    this.#verifyButton.hidden = !error || error.concernsValue;
  }

  /** @param {string} message Why a request is being retried, or "". */
  renderRetry(message) {
    this.#retryStatus.textContent = message;
  }

  /** @param {boolean} disabled */
  setDisabled(disabled) {
    this.#fieldset.disabled = disabled;
    this.#treeElement.ariaDisabled = disabled ? "true" : null;
    this.#treeElement.inert = disabled;
  }

  /** @param {string} text Read by screen readers. */
  announce(text) {
    this.#liveRegion.textContent = text;
  }
}
