// The tree's state: which levels are loaded, expanded and filtered. It does not use the DOM.

/**
 * @typedef {object} TreeContext
 * @property {TreeSource} source
 * @property {AbortSignal} signal Aborts every request of the tree.
 * @property {() => void} onUpdate
 * @property {(error: import("./errors.js").RequestError) => void} onError
 */

export const PAGE_SIZE = 100;

/** An entry, and the level below it. */
export class TreeNode {
  expanded = false;
  loading = false;
  /** Whether any page has loaded. */
  loaded = false;
  errorMessage = "";
  /** The filter for the next request. */
  filter = "";
  /** Whether `reveal` set the filter, and not the user. */
  isFilterAutomatic = false;
  /** The filter that `children` and `totalCount` result from. */
  appliedFilter = "";
  totalCount = 0;
  /** @type {TreeNode[]} */
  children = [];
  /** @type {Supplement} */
  supplement = { entries: [] };

  #context;
  /** @type {Map<string, TreeNode>} Every child loaded so far, so that one keeps its state while a filter hides it. */
  #childByValue = new Map();
  #nextOffset = 0;
  #requestedOffset = 0;
  #pageController = new AbortController();
  #supplementController = new AbortController();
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

  get isEmpty() {
    return this.loaded && !this.filter && this.totalCount + this.supplement.entries.length === 0;
  }

  get remainingCount() {
    return Math.max(0, this.totalCount - this.#nextOffset);
  }

  /**
   * Expands the node, and loads its first page if necessary. Resolves to whether the level has loaded.
   * @param {boolean} [revalidate]
   */
  async expand(revalidate = false) {
    this.expanded = true;
    if (!this.loaded) return this.loading ? this.#currentLoad : this.#startLoad({ revalidate });
    this.#context.onUpdate();
    return true;
  }

  collapse() {
    this.expanded = false;
    this.#context.onUpdate();
  }

  /**
   * Loads the first page of the entries that match `filter`.
   * @param {string} filter
   * @param {number} [delayMs] A later call within this time replaces this one before it sends a request.
   */
  setFilter(filter, delayMs = 0) {
    this.filter = filter;
    this.isFilterAutomatic = false;
    return this.#startLoad({ delayMs });
  }

  /** Loads the next page, or repeats the request that failed. */
  loadNextPage() {
    if (this.loading) return this.#currentLoad;
    return this.#startLoad({ offset: this.errorMessage ? this.#requestedOffset : this.#nextOffset });
  }

  waitUntilLoaded() {
    return this.#currentLoad;
  }

  /**
   * Expands the ancestors of `value` below this node.
   * @param {string} value
   * @returns {Promise<TreeNode | undefined>} The node of `value`, if it exists.
   */
  async reveal(value) {
    if (!(await this.expand())) return undefined;
    const findChild = () =>
      this.children.find(({ entry }) => `${value}/`.startsWith(entry.value === "/" ? "/" : `${entry.value}/`));
    if (!findChild() && this.parent && (this.remainingCount > 0 || this.filter)) {
      const [label = ""] = value.slice(this.entry.value.length).split("/").filter(Boolean);
      const load = this.setFilter(label);
      this.isFilterAutomatic = true;
      await load;
    }
    const child = findChild();
    if (child?.entry.value === value) return child;
    return child?.entry.expandable ? child.reveal(value) : undefined;
  }

  /** Aborts the level's previous page request, and starts another. */
  #startLoad({ offset = 0, revalidate = false, delayMs = 0 }) {
    this.#pageController.abort();
    this.#pageController = new AbortController();
    this.#requestedOffset = offset;
    const signal = AbortSignal.any([this.#context.signal, this.#pageController.signal]);
    const request = { parent: this.entry.value, filter: this.filter, offset, limit: PAGE_SIZE, signal, revalidate };
    this.#currentLoad = this.#fetchAndStorePage(request, delayMs);
    return this.#currentLoad;
  }

  /**
   * @param {LevelRequest} request
   * @param {number} delayMs
   */
  async #fetchAndStorePage(request, delayMs) {
    this.loading = true;
    this.errorMessage = "";
    this.#context.onUpdate();
    if (delayMs > 0) await new Promise((resolve) => setTimeout(resolve, delayMs));
    try {
      request.signal.throwIfAborted();
      const page = await this.#context.source.fetchPage(request);
      if (request.signal.aborted) return false;
      this.#storePage(request, page);
    } catch (error) {
      if (request.signal.aborted) return false;
      const requestError = /** @type {import("./errors.js").RequestError} */ (error);
      this.errorMessage = requestError.message;
      this.expanded &&= this.loaded;
      this.#context.onError(requestError);
    }
    this.loading = false;
    this.#context.onUpdate();
    return !this.errorMessage;
  }

  /**
   * @param {LevelRequest} request
   * @param {{entries: Entry[], totalCount: number}} page
   */
  #storePage(request, { entries, totalCount }) {
    const isFirstLoad = !this.loaded;
    const nodes = entries.map((entry) => {
      const node = this.#childByValue.get(entry.value) ?? new TreeNode(this.#context, entry, this);
      this.#childByValue.set(entry.value, node);
      return node;
    });
    // Pages overlap if an entry was created between two requests.
    this.children = request.offset === 0 ? nodes : [...new Set([...this.children, ...nodes])];
    this.#nextOffset = request.offset + entries.length;
    this.totalCount = totalCount;
    this.appliedFilter = request.filter;
    this.loaded = true;
    if (request.offset === 0 && !this.supplement.failed) void this.#loadSupplement(request);

    // A single root is expanded, as is the only child of an ancestor that cannot be selected.
    const [onlyChild] = totalCount === 1 ? nodes : [];
    if (isFirstLoad && onlyChild?.entry.expandable && (!this.parent || this.entry.disabledReason)) {
      void onlyChild.expand();
    }
  }

  /** @param {LevelRequest} request */
  async #loadSupplement(request) {
    this.#supplementController.abort();
    this.#supplementController = new AbortController();
    this.supplement = { entries: [] };
    const signal = AbortSignal.any([this.#context.signal, this.#supplementController.signal]);
    const supplement = await this.#context.source.fetchSupplement({ ...request, signal });
    if (signal.aborted) return;
    this.supplement = supplement;
    this.#context.onUpdate();
  }
}
