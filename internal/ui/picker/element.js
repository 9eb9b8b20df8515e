// The two custom elements: their attributes, value, events and lifecycle.
import { FacadeClient } from "./client.js";
import { DatasetSource } from "./dataset-source.js";
import { FormControl } from "./form-control.js";
import { Panel } from "./panel.js";
import { PathSource } from "./path-source.js";
import { TreeController } from "./tree-controller.js";

export class PickerElement extends FormControl {
  static observedAttributes = ["base-url", "token", "timeout", "value", "required"];
  #Source;
  #noun;
  #value = "";
  #token = "";
  /** As for an input element: once the user or a script has set the value, the value attribute is only a default. */
  #isDirty = false;
  #isLoadScheduled = false;
  #controller = new TreeController({
    onSelect: (value) => this.#commitUserValue(value),
    onRender: (root) => this.#panel.renderState(root),
    onFilter: (matchCount) => this.#panel.announce(`Matches: ${matchCount}`),
    onError: ({ message, status }) => {
      this.#panel.announce(message);
      this.dispatchEvent(new CustomEvent("loaderror", { bubbles: true, detail: { message, status } }));
    },
  });
  /** @type {Panel} */
  #panel = new Panel(this.attachShadow({ mode: "open", delegatesFocus: true }), this.#controller, {
    onReload: () => this.reload(),
    onClear: () => this.#commitUserValue(""),
  });

  /**
   * @param {new (client: FacadeClient) => TreeSource} Source
   * @param {string} noun What the element selects, for its default label and its validation message.
   */
  constructor(Source, noun) {
    super();
    this.#Source = Source;
    this.#noun = noun;
    this.#storeValue("");
  }

  get value() {
    return this.#value;
  }

  set value(value) {
    this.#isDirty = true;
    this.#assignValue(value);
  }

  get token() {
    return this.#token;
  }

  /** Does not set the attribute, so that the token stays out of the DOM. */
  set token(token) {
    if ((token ?? "") === this.#token) return;
    this.#token = token ?? "";
    this.#scheduleLoad();
  }

  get baseUrl() {
    return this.getAttribute("base-url") ?? "";
  }

  set baseUrl(baseUrl) {
    this.setAttribute("base-url", baseUrl ?? "");
  }

  /** Loads the tree again, and keeps the value. */
  reload() {
    return this.#load(true);
  }

  connectedCallback() {
    // A property that was assigned before the element was defined shadows its accessor.
    for (const name of ["name", "required", "disabled", "baseUrl", "token", "value"]) {
      if (!Object.hasOwn(this, name)) continue;
      const value = Reflect.get(this, name);
      Reflect.deleteProperty(this, name);
      Reflect.set(this, name, value);
    }
    this.#scheduleLoad();
  }

  disconnectedCallback() {
    this.#controller.abortRequests();
  }

  /**
   * @param {string} name
   * @param {string | null} previous
   * @param {string | null} current
   */
  attributeChangedCallback(name, previous, current) {
    if (previous === current) return;
    if (name === "token") this.token = current ?? "";
    else if (name === "required") this.#storeValue(this.#value);
    else if (name !== "value") this.#scheduleLoad();
    else if (!this.#isDirty) this.#assignValue(current);
  }

  formResetCallback() {
    this.#isDirty = false;
    this.#assignValue(this.getAttribute("value"));
  }

  /** @param {boolean} disabled */
  formDisabledCallback(disabled) {
    this.#panel.setDisabled(disabled);
  }

  /** @param {string} state */
  formStateRestoreCallback(state) {
    this.value = state;
  }

  /** Combines the changes of one task into one load. */
  #scheduleLoad() {
    this.#isLoadScheduled = true;
    queueMicrotask(() => this.#isLoadScheduled && this.#load(false));
  }

  /** @param {boolean} revalidate */
  async #load(revalidate) {
    this.#isLoadScheduled = false;
    if (!this.isConnected) return;
    const joinText = (/** @type {Iterable<Node>} */ labels) =>
      Array.from(labels, (label) => label.textContent).join(" ");
    const labelText = joinText(this.ariaLabelledByElements ?? []) || this.ariaLabel || joinText(this.labels);
    this.#controller.view.element.ariaLabel = labelText.trim() || `Select a ${this.#noun}`;
    const timeoutSeconds = Number.parseFloat(this.getAttribute("timeout") ?? "");
    const client = new FacadeClient({ baseUrl: this.baseUrl, token: this.#token, timeoutSeconds });
    await this.#controller.load(new this.#Source(client), revalidate);
  }

  /** @param {string | null} text A value from the page, possibly with a trailing slash or newline. */
  #assignValue(text) {
    const value = text === this.#value ? text : String(text ?? "").replace(/(?<=.)\/*[\r\n]*$/, "");
    const hasChanged = value !== this.#value;
    this.#storeValue(value);
    if (hasChanged) void this.#controller.revealSelection();
  }

  /** @param {string} value */
  #commitUserValue(value) {
    if (value === this.#value || this.matches(":disabled")) return;
    this.#isDirty = true;
    this.#storeValue(value);
    this.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
    this.dispatchEvent(new Event("change", { bubbles: true }));
  }

  /** @param {string} value */
  #storeValue(value) {
    this.#value = value;
    this.internals.setFormValue(value);
    const valueMissing = this.required && !value;
    this.internals.setValidity({ valueMissing }, `Select a ${this.#noun}.`, this.#controller.filterInput);
    this.#panel.renderValue(value);
    this.#controller.setSelectedValue(value);
  }
}

for (const [tagName, Source, noun] of /** @type {const} */ ([
  ["truenas-dataset-picker", DatasetSource, "dataset"],
  ["truenas-path-picker", PathSource, "directory"],
])) {
  if (customElements.get(tagName)) continue; // the page has loaded the script twice
  customElements.define(
    tagName,
    class extends PickerElement {
      constructor() {
        super(Source, noun);
      }
    },
  );
}
