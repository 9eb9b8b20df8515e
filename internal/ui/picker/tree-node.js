// The tree's state: which levels are loaded, expanded and filtered. It does not use the DOM.
import { toRequestError } from "./errors.js";
import { isWithin } from "./matching.js";

/**
 * @typedef {object} TreeContext
 * @property {Pick<TreeSource, "fetchPage" | "fetchChild">} source
 * @property {AbortSignal} signal Aborts every request of the tree.
 * @property {() => void} onUpdate
 * @property {(error: import("./errors.js").RequestError, node: TreeNode) => void} onError
 */

export const PAGE_SIZE = 100;

/** An entry, and the level below it. */
export class TreeNode {
  expanded = false;
  loading = false;
  /** Whether any page has loaded. */
  loaded = false;
  /** @type {import("./errors.js").RequestError | undefined} The error of the latest request. */
  error;
  /** The filter for the next request. */
  filter = "";
  /** The filter that `children`, `totalCount` and `notice` result from. */
  appliedFilter = "";
  totalCount = 0;
  notice = "";

  #context;
  /** @type {TreeNode[]} */
  #pagedChildren = [];
  /** @type {TreeNode | undefined} The child that `reveal` has found beyond the loaded pages. */
  #revealedChild;
  /** @type {Map<string, TreeNode>} Every child loaded so far, so that one keeps its state while a filter hides it. */
  #childByValue = new Map();
  #nextOffset = 0;
  #requestedOffset = 0;
  #pageController = new AbortController();
  /** @type {Promise<boolean>} */
  #currentLoad = Promise.resolve(false);

  /**
   * @param {TreeContext} context
   * @param {Entry} [entry] Omitted for the root, which has no row.
   * @param {TreeNode} [parent]
   */
  constructor(context, entry = { value: "", label: "", expandable: true, badges: [] }, parent = undefined) {
    this.#context = context;
    this.entry = entry;
    this.parent = parent;
  }

  get children() {
    const child = this.#revealedChild;
    if (!child || this.appliedFilter || this.#pagedChildren.includes(child)) return this.#pagedChildren;
    return [...this.#pagedChildren, child];
  }

  get isEmpty() {
    return this.loaded && !this.filter && this.totalCount === 0;
  }

  get remainingCount() {
    return Math.max(0, this.totalCount - this.#nextOffset);
  }

  /** Expands the node, and loads its first page if necessary. Resolves to whether the level has loaded. */
  async expand() {
    this.expanded = true;
    if (!this.loaded) return this.loading ? this.#currentLoad : this.#startLoad({});
    this.#context.onUpdate();
    return true;
  }

  collapse() {
    this.expanded = false;
    this.#context.onUpdate();
  }

  toggle() {
    if (this.expanded) this.collapse();
    else void this.expand();
  }

  /**
   * Loads the first page of the entries that match `filter`.
   * @param {string} filter
   * @param {number} [delayMs] A later call within this time replaces this one before it sends a request.
   */
  setFilter(filter, delayMs = 0) {
    this.filter = filter;
    return this.#startLoad({ delayMs });
  }

  /** Clears the filter of this level and of each level below it. */
  clearFilters() {
    if (this.filter) void this.setFilter("");
    for (const child of this.#childByValue.values()) child.clearFilters();
  }

  /** Loads the next page, or repeats the request that failed. */
  loadNextPage() {
    if (this.loading) return this.#currentLoad;
    return this.#startLoad({ offset: this.error ? this.#requestedOffset : this.#nextOffset });
  }

  waitUntilLoaded() {
    return this.#currentLoad;
  }

  /**
   * Expands the ancestors of `value` below this node, and clears the filters that hide them.
   * @param {string} value
   * @returns {Promise<TreeNode | undefined>} The node of `value`, if it exists.
   */
  async reveal(value) {
    if (!(await this.expand())) return undefined;
    if (this.loading) await this.#currentLoad;
    const findChild = () => this.children.find(({ entry }) => isWithin(value, entry.value));
    if (!findChild() && this.filter) await this.setFilter("");
    if (!findChild() && this.remainingCount > 0) await this.#loadRevealedChild(value);
    const child = findChild();
    if (child?.entry.value === value) return child;
    return child?.entry.expandable ? child.reveal(value) : undefined;
  }

  /** @param {string} value The child, or one of its descendants. */
  async #loadRevealedChild(value) {
    const [label = ""] = value.slice(this.entry.value.length).split("/").filter(Boolean);
    // After a failure the level only lacks this row. The selection has its own verification and error.
    const entry = await this.#context.source.fetchChild(this.entry.value, label).catch(() => undefined);
    this.#revealedChild = entry && this.#getOrCreateChild(entry);
    this.#context.onUpdate();
  }

  /** @param {Entry} entry */
  #getOrCreateChild(entry) {
    const child = this.#childByValue.get(entry.value) ?? new TreeNode(this.#context, entry, this);
    this.#childByValue.set(entry.value, child);
    return child;
  }

  /** Aborts the level's previous page request, and starts another. */
  #startLoad({ offset = 0, delayMs = 0 }) {
    this.#pageController.abort();
    this.#pageController = new AbortController();
    this.#requestedOffset = offset;
    const signal = AbortSignal.any([this.#context.signal, this.#pageController.signal]);
    const request = { parent: this.entry.value, filter: this.filter, offset, limit: PAGE_SIZE, signal };
    this.#currentLoad = this.#fetchAndStorePage(request, delayMs);
    return this.#currentLoad;
  }

  /**
   * @param {Required<PageRequest>} request
   * @param {number} delayMs
   */
  async #fetchAndStorePage(request, delayMs) {
    this.loading = true;
    this.error = undefined;
    this.#context.onUpdate();
    if (delayMs > 0) await new Promise((resolve) => setTimeout(resolve, delayMs));
    try {
      request.signal.throwIfAborted();
      const page = await this.#context.source.fetchPage(request);
      if (request.signal.aborted) return false;
      this.#storePage(request, page);
    } catch (error) {
      if (request.signal.aborted) return false;
      this.error = toRequestError(error);
      this.expanded &&= this.loaded;
    }
    this.loading = false;
    this.#context.onUpdate();
    if (this.error) this.#context.onError(this.error, this);
    return !this.error;
  }

  /**
   * @param {PageRequest} request
   * @param {Page} page
   */
  #storePage(request, { entries, totalCount, notice = "" }) {
    const isFirstLoad = !this.loaded;
    const nodes = entries.map((entry) => this.#getOrCreateChild(entry));
    // Pages overlap if an entry was created between two requests.
    this.#pagedChildren = request.offset === 0 ? nodes : [...new Set([...this.#pagedChildren, ...nodes])];
    this.#nextOffset = request.offset + entries.length;
    this.totalCount = totalCount;
    this.notice = notice;
    this.appliedFilter = request.filter;
    this.loaded = true;

    // A single root is expanded, as is the only child of an ancestor that cannot be selected.
    const [onlyChild] = totalCount === 1 ? nodes : [];
    if (isFirstLoad && onlyChild?.entry.expandable && (!this.parent || this.entry.disabledReason)) {
      void onlyChild.expand();
    }
  }
}
