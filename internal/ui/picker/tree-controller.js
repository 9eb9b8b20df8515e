// Connects a tree's state to its view, and handles pointer and keyboard input in the tree.
import { FilterController } from "./filter-controller.js";
import { buildRows } from "./rows.js";
import { TreeNode } from "./tree-node.js";
import { TreeView } from "./tree-view.js";

/**
 * @typedef {object} ControllerCallbacks
 * @property {(value: string, entry?: Entry) => Promise<Entry | undefined>} onSelect Resolves to the verified entry.
 * @property {(displayedRoot: TreeNode) => void} onRender
 * @property {(matchCount: number) => void} onFilter
 * @property {(error: import("./errors.js").RequestError) => void} onError
 */

/**
 * @typedef {object} Tree
 * @property {TreeSource} source
 * @property {import("./tree-node.js").TreeContext} context
 * @property {TreeNode} root
 * @property {Supplement} supplement
 * @property {boolean} hasSelectButtons Whether a click on a row that can be expanded only toggles it.
 */

export class TreeController {
  view = new TreeView();
  filter;
  #callbacks;
  /** @type {Tree | undefined} */
  #tree;
  #selectedValue = "";

  /** @param {ControllerCallbacks} callbacks */
  constructor(callbacks) {
    this.#callbacks = callbacks;
    this.view.element.addEventListener("click", (event) => this.#handleClick(event));
    this.view.element.addEventListener("keydown", (event) => this.#handleTreeKey(event));
    this.filter = new FilterController(this.view, {
      selectRow: (row) => this.#selectRow(row),
      selectValue: callbacks.onSelect,
      reveal: (value) => this.reveal(value),
      onFilter: callbacks.onFilter,
    });
  }

  /**
   * Replaces the tree, and loads its top level.
   * @param {TreeSource} source
   * @param {{signal: AbortSignal, hasSelectButtons: boolean}} options
   */
  async load(source, { signal, hasSelectButtons }) {
    const context = { source, signal, onUpdate: () => this.#render(), onError: this.#handleError.bind(this) };
    /** @type {Tree} */
    const tree = { source, context, root: new TreeNode(context), supplement: { marks: new Map() }, hasSelectButtons };
    this.#tree = tree;
    this.filter.setTree(tree);
    if (!(await tree.root.expand())) return;
    void source.fetchSupplement().then((supplement) => {
      tree.supplement = supplement;
      this.#render();
    });
  }

  unload() {
    this.#tree = undefined;
    this.filter.setTree(undefined);
  }

  get isLoadStarted() {
    return this.#tree !== undefined;
  }

  /**
   * Verifies `value` once the top level has loaded, so that a failure of both is one error.
   * @param {string} value
   */
  async fetchEntry(value) {
    const { root, source } = /** @type {Tree} */ (this.#tree);
    // If the listing for the value's row has failed, repeat it. The source shares it with the verification.
    const failedNode = this.view.rows.find(({ node }) => node?.error && node.entry.value === value)?.node;
    void failedNode?.expand();
    if (!(await root.expand()) && root.error) throw root.error;
    return source.fetchEntry(value);
  }

  /** @param {string} value */
  setSelectedValue(value) {
    this.#selectedValue = value;
    this.#render();
  }

  /** Expands the ancestors of `value`, and activates its row. */
  async reveal(value = this.#selectedValue) {
    const [tree, selectedValue] = [this.#tree, this.#selectedValue];
    const node = value && tree?.root.loaded ? await tree.root.reveal(value) : undefined;
    if (!node || tree !== this.#tree || this.filter.searchRoot || selectedValue !== this.#selectedValue) return;
    this.#activateRow(this.view.findIndex(value));
    this.view.centerActiveRow();
  }

  #render() {
    if (!this.#tree) return;
    const { root, source, supplement, hasSelectButtons } = this.#tree;
    const displayedRoot = this.filter.searchRoot ?? root;
    const rows = buildRows(displayedRoot, {
      selectedValue: this.#selectedValue,
      emptyText: source.emptyText,
      supplement,
      hasSelectButtons,
      clearFilter: (level) => this.filter.clearLevel(level),
    });
    this.view.render(rows);
    this.filter.followActiveRow();
    this.#callbacks.onRender(displayedRoot);
  }

  /**
   * @param {import("./errors.js").RequestError} error
   * @param {TreeNode} node
   */
  #handleError(error, node) {
    // By the next frame the footer shows the selection's error too, which makes the tree shorter.
    requestAnimationFrame(() => {
      const showsError = (/** @type {import("./rows.js").Row} */ row) =>
        row.content.errorMessage && (row.node ?? row.level) === node;
      this.view.scrollToRow(this.view.rows.findIndex(showsError));
    });
    this.#callbacks.onError(error);
  }

  /** @param {number} index */
  #activateRow(index) {
    this.view.setActiveIndex(index);
    this.filter.followActiveRow();
  }

  /** @param {import("./rows.js").Row} row */
  #selectRow({ node, entry, runAction }) {
    if (!node || !entry) return void runAction?.();
    if (entry.disabledReason) return entry.expandable ? node.toggle() : undefined;
    if (entry.expandable && !this.#tree?.hasSelectButtons) void node.expand();
    void this.#callbacks.onSelect(entry.value, entry);
  }

  /** @param {MouseEvent} event */
  #handleClick(event) {
    const target = /** @type {Element} */ (event.target);
    const index = this.view.findIndexOfElement(target);
    const row = this.view.rows[index];
    if (!row) return;
    this.#activateRow(index);
    const retriesSelection = row.content.selected && row.content.errorMessage;
    const togglesOnly = row.content.hasSelectButton ? !target.matches(".select") : target.matches(".toggle, .retry");
    if (row.entry?.expandable && togglesOnly && !retriesSelection) row.node?.toggle();
    else this.#selectRow(row);
  }

  /** @param {KeyboardEvent} event */
  #handleTreeKey(event) {
    const { activeRow: row, activeIndex: index, rows } = this.view;
    const hasModifier = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (!row) return;
    const { node, entry, level } = row;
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
        else if (entry?.expandable) void node?.expand();
      },
      ArrowLeft: () => {
        if (node?.expanded) node.collapse();
        else if (level.parent) this.#activateRow(this.view.findIndex(level.entry.value));
      },
      Enter: () => this.#selectRow(row),
      " ": () => this.#selectRow(row),
    };
    const runAction = hasModifier ? undefined : actions[event.key];
    if (!runAction) return this.filter.handleTreeKey(event, hasModifier);
    event.preventDefault();
    runAction();
    this.view.scrollActiveRowIntoView();
  }
}
