// The two custom elements: their attributes, value, events and lifecycle.
import { defineReflectedProperties, LOAD_ATTRIBUTES, readLoadOptions, toPropertyName } from "./attributes.js";
import { FacadeClient } from "./client.js";
import { DatasetSource } from "./dataset-source.js";
import { FormControl } from "./form-control.js";
import { normalizeValue } from "./matching.js";
import { Panel } from "./panel.js";
import { PathSource } from "./path-source.js";
import { SelectionState } from "./selection.js";
import { TreeController } from "./tree-controller.js";

export class PickerElement extends FormControl {
  static observedAttributes = [...LOAD_ATTRIBUTES, "token", "value", "required"];
  #Source;
  #noun;
  #token = "";
  #customMessage = "";
  #selection = new SelectionState();
  /** As for an input element: once the user or a script has set the value, the value attribute is only a default. */
  #isDirty = false;
  /** Whether the user has chosen a value for which no change event has been dispatched. */
  #hasPendingChange = false;
  #isLoadScheduled = false;
  #abortController = new AbortController();
  /** @type {WeakSet<Error>} A level and the selection can share a request, and so its error. */
  #reportedErrors = new WeakSet();
  #controller = new TreeController({
    onSelect: (value, entry) => this.#commitUserValue(value, entry),
    onRender: (root) => this.#panel.renderState(root),
    onFilter: (matchCount) => this.#panel.announce(`Matches: ${matchCount}`),
    onError: (error) => this.#reportError(error),
  });
  /** @type {Panel} */
  #panel = new Panel(this.attachShadow({ mode: "open", delegatesFocus: true }), this.#controller, {
    onReload: () => {
      void this.reload();
      this.dispatchEvent(new Event("reload", { bubbles: true }));
    },
    onClear: () => this.#commitUserValue(""),
    onRetry: () => this.#verifyAndReveal(),
  });

  static {
    defineReflectedProperties(PickerElement.prototype);
  }

  /**
   * @param {new (client: FacadeClient, options: SourceOptions) => TreeSource} Source
   * @param {string} noun What the element selects, for its default label and its validation message.
   */
  constructor(Source, noun) {
    super();
    this.#Source = Source;
    this.#noun = noun;
    this.#renderSelection();
  }

  get value() {
    return this.#selection.value;
  }

  set value(value) {
    this.#isDirty = true;
    this.#assignValue(value);
  }

  /** The fields of the selected dataset or directory. Null until the value has been verified. */
  get selectedItem() {
    return this.#selection.validEntry?.item ?? null;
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

  /** Loads the tree again, and verifies the value again. */
  reload() {
    this.#unload();
    return this.#load(true);
  }

  /** @param {string} message Makes the element invalid, until a call with "". */
  setCustomValidity(message) {
    this.#customMessage = String(message ?? "");
    this.#renderSelection();
  }

  connectedCallback() {
    // A property that was assigned before the element was defined shadows its accessor.
    for (const name of ["name", "disabled", ...PickerElement.observedAttributes.map(toPropertyName)]) {
      if (!Object.hasOwn(this, name)) continue;
      const value = Reflect.get(this, name);
      Reflect.deleteProperty(this, name);
      Reflect.set(this, name, value);
    }
    this.#scheduleLoad();
  }

  disconnectedCallback() {
    this.#unload();
  }

  /**
   * @param {string} name
   * @param {string | null} previous
   * @param {string | null} current
   */
  attributeChangedCallback(name, previous, current) {
    if (previous === current) return;
    if (name === "token") this.token = current ?? "";
    else if (name === "required") this.#renderSelection();
    else if (name !== "value") this.#scheduleLoad();
    else if (!this.#isDirty) this.#assignValue(current);
  }

  formResetCallback() {
    this.#isDirty = false;
    this.#controller.filter.clearAll();
    this.#assignValue(this.getAttribute("value"));
    void this.#controller.reveal();
  }

  /** @param {boolean} disabled */
  formDisabledCallback(disabled) {
    this.#panel.setDisabled(disabled);
  }

  /** @param {string} state */
  formStateRestoreCallback(state) {
    this.value = state;
  }

  /** Aborts every request. The value is invalid from now until the next load has verified it. */
  #unload() {
    this.#abortController.abort();
    this.#abortController = new AbortController();
    this.#controller.unload();
    this.#selection.invalidate();
    this.#panel.announce("");
    this.#panel.renderRetry("");
    this.#renderSelection();
  }

  /** Combines the changes of one task into one load. */
  #scheduleLoad() {
    this.#unload();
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

    const { clientOptions, sourceOptions, hasSelectButtons } = readLoadOptions(this);
    const { signal } = this.#abortController;
    const onRetry = (/** @type {string} */ message) => this.#panel.renderRetry(message);
    const client = new FacadeClient({ ...clientOptions, token: this.#token, signal, revalidate, onRetry });
    const source = new this.#Source(client, sourceOptions);
    await Promise.all([this.#controller.load(source, { signal, hasSelectButtons }), this.#verifyAndReveal()]);
  }

  /** @param {string | null} text A value from the page, possibly with a trailing slash or newline. */
  #assignValue(text) {
    const value = text === this.value ? text : normalizeValue(String(text ?? ""));
    if (value === this.value) return;
    this.#hasPendingChange = false;
    this.#selection.setValue(value);
    this.#renderSelection();
    void this.#verifyAndReveal();
  }

  /**
   * Resolves to the entry of `value` if that is valid, and is still selected.
   * @param {string} value
   * @param {Entry} [entry] The entry of the row that the user has chosen.
   */
  async #commitUserValue(value, entry) {
    if (this.matches(":disabled")) return undefined;
    const selection = this.#selection;
    if (value === selection.validEntry?.value) return selection.validEntry;
    const previousValue = selection.value;
    this.#isDirty = true;
    selection.setValue(value, this.#token);
    if (entry?.item) selection.setEntry(entry, this.#token);
    this.#renderSelection();
    if (selection.value !== previousValue) this.#dispatchInput();
    if (selection.isPending) return (await this.#verify()) ? selection.validEntry : undefined;
    this.#dispatchVerification();
    return selection.validEntry;
  }

  async #verifyAndReveal() {
    if (await this.#verify()) await this.#controller.reveal();
  }

  /** Resolves to whether the verification has ended, with either result, for the value that is still selected. */
  async #verify() {
    const selection = this.#selection;
    if (!selection.value || !this.#controller.isLoadStarted) return false;
    selection.invalidate();
    this.#renderSelection();
    if (!(await selection.verify(this.#controller.fetchEntry(selection.value), this.#token))) return false;

    const { error } = selection;
    const isHidden = selection.isHiddenFrom(this.#token);
    if (isHidden) selection.setValue("");
    this.#renderSelection();
    if (isHidden) this.#dispatchInput();
    this.#dispatchVerification();
    if (error && !error.concernsValue) this.#reportError(error);
    return true;
  }

  #dispatchInput() {
    this.#hasPendingChange = true;
    this.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  }

  #dispatchVerification() {
    if (this.#selection.isPending) return; // a listener has set another value
    const isChanged = this.#hasPendingChange && !this.#selection.error;
    if (isChanged) this.#hasPendingChange = false;
    this.dispatchEvent(new Event("verify", { bubbles: true }));
    if (isChanged) this.dispatchEvent(new Event("change", { bubbles: true }));
  }

  /** @param {import("./errors.js").RequestError} error */
  #reportError(error) {
    if (this.#reportedErrors.has(error)) return;
    this.#reportedErrors.add(error);
    const { message, status } = error;
    this.#panel.announce(message);
    this.dispatchEvent(new CustomEvent("loaderror", { bubbles: true, detail: { message, status } }));
  }

  #renderSelection() {
    const { value, entry, error, isPending } = this.#selection;
    const valueMissing = this.required && !value;
    let message = valueMissing ? `Select a ${this.#noun}.` : (error?.message ?? "");
    if (isPending) message = `The ${this.#noun} is still being verified.`;
    const flags = { valueMissing, badInput: isPending || Boolean(error), customError: this.#customMessage !== "" };
    this.internals.setFormValue(value);
    this.internals.setValidity(flags, message || this.#customMessage, this.#controller.filter.input);
    this.#panel.renderSelection(this.#selection, this.#customMessage);
    this.#controller.setSelectedValue(entry?.value ?? value);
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
