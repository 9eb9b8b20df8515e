// The text input above the tree. Its text is either a search, whose results replace the tree, or one level's filter.
import { createElement } from "./dom.js";
import { normalizeValue } from "./matching.js";
import { TreeNode } from "./tree-node.js";

/**
 * @typedef {object} FilterCallbacks
 * @property {(row: import("./rows.js").Row) => void} selectRow
 * @property {(value: string, entry?: Entry) => Promise<Entry | undefined>} selectValue Resolves to the verified entry.
 * @property {(value?: string) => Promise<void>} reveal The default is the selected value.
 * @property {(matchCount: number) => void} onFilter
 */

const FILTER_DEBOUNCE_MS = 40;

export class FilterController {
  input = createElement("input", {
    type: "search",
    part: "filter",
    maxlength: "1024",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  /** @type {TreeNode | undefined} Its children are the search results. Undefined unless the text is a search. */
  searchRoot;
  #view;
  #callbacks;
  /** @type {import("./tree-controller.js").Tree | undefined} */
  #tree;
  /** @type {TreeNode | undefined} The level that the text filters, unless it is a search. */
  #filterLevel;
  /** @type {TreeNode | null} The level last typed in. The input stays on it until it loses the focus. */
  #typedLevel = null;
  /** Whether Enter or ArrowDown is waiting for the matches. */
  #isAwaitingMatches = false;

  /**
   * @param {import("./tree-view.js").TreeView} view
   * @param {FilterCallbacks} callbacks
   */
  constructor(view, callbacks) {
    this.#view = view;
    this.#callbacks = callbacks;
    this.input.addEventListener("keydown", (event) => this.#handleKey(event));
    this.input.addEventListener("input", (event) => {
      event.stopPropagation(); // the element's own input event means that its value has changed
      void this.#applyText();
    });
  }

  /** @param {import("./tree-controller.js").Tree | undefined} tree */
  setTree(tree) {
    this.#tree = tree;
    this.searchRoot = undefined;
  }

  /** Applies the input to the active row's children if they are displayed, and otherwise to its siblings. */
  followActiveRow() {
    if (!this.#tree || this.searchRoot) return;
    const { node, level } = this.#view.activeRow ?? {};
    if (level && this.#hasFocus && this.#filterLevel === this.#typedLevel) return;
    const { searchesScope } = this.#tree.source;
    const target = node?.expanded && !node.isEmpty ? node : level;
    const filterHint = target?.parent ? `Filter in ${target.entry.label}` : "Filter";
    this.#filterLevel = searchesScope ? undefined : target;
    this.input.value = this.#filterLevel?.filter ?? "";
    this.input.placeholder = searchesScope ? "Search all datasets" : `${filterHint}, or type a path`;
    this.input.ariaLabel = this.input.placeholder;
  }

  /** @param {TreeNode} level A filtered level, or `searchRoot`. */
  clearLevel(level) {
    return level === this.searchRoot ? this.#clearText() : level.setFilter("");
  }

  clearAll() {
    this.input.value = "";
    this.#tree?.root.clearFilters();
    this.#endSearch();
  }

  /**
   * Moves the focus to the input for a key that edits text. The browser then applies the key there.
   * @param {KeyboardEvent} event A key in the tree.
   * @param {boolean} hasModifier
   */
  handleTreeKey(event, hasModifier) {
    if (event.key === "Escape") {
      this.#handleKey(event);
    } else if ((event.ctrlKey || event.metaKey) && event.key === "v") {
      this.input.focus();
      this.input.select();
    } else if (!hasModifier && (event.key.length === 1 || event.key === "Backspace")) {
      this.input.focus();
    }
  }

  get #hasFocus() {
    return this.input.matches(":focus");
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    if (event.isComposing) return;
    if (event.key === "Escape" && this.input.value) {
      event.preventDefault(); // or it would also close a dialog
      void this.#clearText();
    } else if (event.key === "Enter" || event.key === "ArrowDown") {
      event.preventDefault();
      if (this.input.value || event.key === "ArrowDown") void this.#moveToFirstMatch(event.key === "Enter");
    }
  }

  /** @param {boolean} isEnter */
  async #moveToFirstMatch(isEnter) {
    const text = this.input.value;
    const level = this.searchRoot ?? this.#filterLevel ?? this.#tree?.root;
    const followsPendingKey = this.#isAwaitingMatches;
    this.#isAwaitingMatches = true;
    const hasLoaded = await level?.waitUntilLoaded();
    this.#isAwaitingMatches = false;
    if (!hasLoaded || text !== this.input.value) return;
    if (isEnter && this.searchRoot && (await this.#goToFullName(text))) return;

    const index = this.#view.rows.findIndex((row) => row.node && row.level === level);
    const firstMatch = this.#view.rows[index];
    if (!firstMatch) return;
    // Had the matches been there, the earlier key would have moved the focus, and this one would have selected the row.
    if (isEnter && followsPendingKey) this.#callbacks.selectRow(firstMatch);
    if (!this.#hasFocus) return;
    this.#view.element.focus();
    this.#view.setActiveIndex(index);
    this.followActiveRow();
    this.#view.scrollActiveRowIntoView();
  }

  /**
   * Selects and reveals the entry whose full name or path is `text`. Resolves to whether there is one.
   * @param {string} text
   */
  async #goToFullName(text) {
    const findEntry = (/** @type {string} */ value) =>
      this.#view.rows.find(({ entry }) => entry?.value === value || entry?.formValue === value)?.entry;
    // A name can end in a space, so the text is trimmed only if it matches nothing as it is.
    const trimmedValue = normalizeValue(text.trim());
    const match = findEntry(normalizeValue(text.trimStart())) ?? findEntry(trimmedValue);
    if (!match && this.#tree?.source.searchesScope) return false;
    const value = match?.value ?? trimmedValue;
    const entry = match?.disabledReason ? match : await this.#callbacks.selectValue(value, match);
    if (!entry || text !== this.input.value) return false;
    this.input.value = "";
    this.#endSearch();
    await this.#callbacks.reveal(entry.value);
    // Until now the active row was another one, which a second Enter would have selected.
    if (this.#hasFocus && !this.input.value) this.#view.element.focus();
    return true;
  }

  #clearText() {
    this.input.value = "";
    return this.#applyText();
  }

  async #applyText() {
    if (!this.#tree) return;
    const { source, context } = this.#tree;
    const text = this.input.value;
    const filter = text.trim();
    this.#typedLevel = this.#filterLevel ?? null;
    if (filter && (source.searchesScope || filter.startsWith("/"))) {
      const searchSource = { fetchPage: source.search.bind(source), fetchChild: async () => undefined };
      this.searchRoot ??= new TreeNode({ ...context, source: searchSource });
    } else if (this.searchRoot) {
      this.#endSearch();
      this.input.value = text;
      if (!filter) void this.#callbacks.reveal();
    }

    const level = this.searchRoot ?? this.#filterLevel;
    if (!level || filter === level.filter) return;
    if (!(await level.setFilter(filter, filter ? FILTER_DEBOUNCE_MS : 0))) return;
    this.#callbacks.onFilter(level.totalCount);
    const index = this.#view.rows.findIndex((row) => row.level === level);
    if (index < 0 || !this.#hasFocus) return;
    this.#view.setActiveIndex(index);
    this.#view.centerActiveRow();
  }

  #endSearch() {
    this.searchRoot = undefined;
    this.#tree?.context.onUpdate();
  }
}
