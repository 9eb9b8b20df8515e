// The selected value, and the state of its verification. It does not use the DOM.
import { RequestError, toRequestError } from "./errors.js";

export class SelectionState {
  /** What a form submits. */
  value = "";
  /** @type {Entry | undefined} The value's entry, once the facade has confirmed that it exists. */
  entry;
  /** @type {RequestError | undefined} Why the value is invalid. */
  error;
  /** @type {string | undefined} The token with which the user chose the value, or with which it was verified. */
  token;
  /** Incremented by each change, so that a slow verification cannot overwrite a later one. */
  #generation = 0;

  get isPending() {
    return this.value !== "" && !this.entry && !this.error;
  }

  /** The entry of a valid value. */
  get validEntry() {
    return this.error ? undefined : this.entry;
  }

  /**
   * @param {string} value
   * @param {string} [token] Omitted for a value from the page.
   */
  setValue(value, token) {
    this.value = value;
    this.token = token;
    this.invalidate();
  }

  /** Discards the result of the last verification, and that of a running one. */
  invalidate() {
    this.#generation++;
    this.entry = undefined;
    this.error = undefined;
  }

  /**
   * @param {Entry} entry The value's entry.
   * @param {string} token The token with which it was loaded.
   */
  setEntry(entry, token) {
    this.value = entry.formValue ?? entry.value;
    this.entry = entry;
    this.token = token;
    if (entry.disabledReason) {
      this.error = new RequestError(`“${entry.value}” cannot be selected: ${entry.disabledReason}.`, 422);
    }
  }

  /**
   * Sets `entry` or `error`. Resolves to false, and sets neither, if the selection has changed in the meantime.
   * @param {Promise<Entry>} entryPromise
   * @param {string} token
   */
  async verify(entryPromise, token) {
    const generation = this.#generation;
    const result = await entryPromise.catch(toRequestError);
    if (generation !== this.#generation) return false;
    if (result instanceof RequestError) this.error = result;
    else this.setEntry(result, token);
    return true;
  }

  /**
   * Returns whether the value comes from another token's scope, and the facade denies it to `token`.
   * @param {string} token
   */
  isHiddenFrom(token) {
    if (this.token === undefined || this.token === token || !this.error) return false;
    return this.error.concernsValue || this.error.status === 401;
  }
}
