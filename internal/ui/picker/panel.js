// The shadow DOM around the tree: toolbar, loading and error states, and the selected value.
import { createElement } from "./dom.js";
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
  #message = createElement("p", { part: "message" }, "Loading…");
  #placeholder = createElement("div", { class: "placeholder" }, this.#message);
  #valueText = createElement("span", { class: "value", part: "value" });
  #liveRegion = createElement("span", { class: "visually-hidden", role: "status" });
  #restoresFocus = false;

  /**
   * @param {ShadowRoot} shadowRoot
   * @param {import("./tree-controller.js").TreeController} controller
   * @param {{onReload: () => unknown, onClear: () => unknown}} callbacks
   */
  constructor(shadowRoot, { view, filterInput }, { onReload, onClear }) {
    this.#treeElement = view.element;
    this.#retryButton = createButton("Retry", () => {
      this.#restoresFocus = true;
      onReload();
    });
    this.#clearButton = createButton("Clear", () => {
      this.#treeElement.focus();
      onClear();
    });
    this.#placeholder.append(this.#retryButton);
    this.#treeElement.hidden = true;
    this.#retryButton.hidden = true;
    this.#fieldset = createElement(
      "fieldset",
      { part: "frame", role: "none" },
      createElement("div", { class: "toolbar", part: "toolbar" }, filterInput, createButton("Reload", onReload)),
      this.#placeholder,
      this.#treeElement,
      createElement("div", { class: "footer", part: "footer" }, this.#valueText, this.#clearButton),
    );
    shadowRoot.adoptedStyleSheets = [styleSheet];
    shadowRoot.append(this.#fieldset, this.#liveRegion);
  }

  /** @param {import("./tree-node.js").TreeNode} root */
  renderState({ loaded, loading, errorMessage }) {
    this.#treeElement.hidden = !loaded;
    this.#placeholder.hidden = loaded;
    this.#placeholder.classList.toggle("failed", errorMessage !== "");
    this.#message.textContent = errorMessage || "Loading…";
    this.#retryButton.hidden = !errorMessage;
    if (loading || !this.#restoresFocus) return;
    // The Retry button lost the focus when it was hidden.
    this.#restoresFocus = false;
    if (document.activeElement === document.body) (loaded ? this.#treeElement : this.#retryButton).focus();
  }

  /** @param {string} value */
  renderValue(value) {
    this.#valueText.textContent = value || "Nothing selected";
    this.#valueText.classList.toggle("empty", !value);
    this.#clearButton.hidden = !value;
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
