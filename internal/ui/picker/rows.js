// Flattens the expanded levels of a tree into rows.
import { formatCount } from "./dom.js";
import { PAGE_SIZE } from "./tree-node.js";

/** @typedef {import("./tree-node.js").TreeNode} Level */

/**
 * @typedef {object} RowContent Everything that a row displays. The view compares it to skip unchanged rows.
 * @property {"entry" | "action" | "notice"} kind
 * @property {number} depth 0 for the top level.
 * @property {string} label
 * @property {Badge[]} [badges]
 * @property {string} [detail]
 * @property {string} [errorMessage]
 * @property {boolean} [expanded] Absent for a leaf.
 * @property {boolean} [selected]
 * @property {boolean} [disabled]
 * @property {boolean} [loading]
 * @property {boolean} [hasSelectButton]
 * @property {number} [position] The 1-based index in the level.
 * @property {number} [setSize]
 */

/**
 * @typedef {object} Row
 * @property {string} key Unique in the tree, and stable across updates.
 * @property {Level} level The node whose level contains the row.
 * @property {Level} [node] The node that the row displays.
 * @property {Entry} [entry] The node's entry, with its mark.
 * @property {() => unknown} [runAction]
 * @property {RowContent} content
 */

/**
 * @typedef {object} RowOptions
 * @property {string} selectedValue
 * @property {string} emptyText
 * @property {Supplement} supplement
 * @property {boolean} hasSelectButtons
 * @property {(level: Level) => unknown} clearFilter
 */

/**
 * Returns the rows of a level and of the expanded levels below it.
 * @param {Level} level
 * @param {RowOptions} options
 * @param {number} [depth]
 * @returns {Row[]}
 */
export function buildRows(level, options, depth = 0) {
  if (!level.loaded && !level.filter) return [];
  const { children, appliedFilter, totalCount, remainingCount, notice, loaded, loading, error } = level;
  /** @type {Row[]} */
  const rows = [];
  /**
   * @param {string} name
   * @param {Omit<RowContent, "kind" | "depth">} content
   * @param {() => unknown} [runAction]
   */
  const appendStatusRow = (name, content, runAction) => {
    const kind = runAction ? "action" : "notice";
    rows.push({ key: `\0${name}:${level.entry.value}`, level, runAction, content: { ...content, kind, depth } });
  };

  if (appliedFilter) {
    const label = `${formatCount(totalCount)} ${totalCount === 1 ? "match" : "matches"} for “${appliedFilter}”`;
    appendStatusRow("filter", { label, detail: "Clear filter", loading }, () => options.clearFilter(level));
  } else if (loaded && totalCount === 0) {
    appendStatusRow("empty", { label: level.parent ? options.emptyText : "Nothing is available in your scope" });
  } else if (!loaded && loading) {
    appendStatusRow("filter", { label: "Searching…", loading });
  }
  if (notice) appendStatusRow("notice", { label: notice });

  for (const [index, node] of children.entries()) {
    const mark = options.supplement.marks.get(node.entry.value);
    const entry = { ...node.entry, ...mark, badges: [...(mark?.badges ?? []), ...node.entry.badges] };
    /** @type {RowContent} */
    const content = {
      ...describeEntry(entry, depth),
      errorMessage: node.loaded ? "" : node.error?.message,
      expanded: entry.expandable ? node.expanded : undefined,
      selected: entry.disabledReason ? undefined : entry.value === options.selectedValue,
      loading: node.loading,
      hasSelectButton: options.hasSelectButtons && entry.expandable && !entry.disabledReason,
      position: index + 1,
      setSize: totalCount,
    };
    rows.push({ key: entry.value, level, node, entry, content });
    if (content.expanded) rows.push(...buildRows(node, options, depth + 1));
  }

  if (error) {
    appendStatusRow("more", { label: "Not loaded", errorMessage: error.message }, () => level.loadNextPage());
  } else if (remainingCount > 0) {
    const label = `Show ${Math.min(PAGE_SIZE, remainingCount)} more`;
    const detail = `${formatCount(children.length)} of ${formatCount(totalCount)}`;
    appendStatusRow("more", { label, detail, loading }, () => level.loadNextPage());
  } else if (!level.parent && !level.filter) {
    const { extraEntries = [], notice: supplementNotice } = options.supplement;
    for (const entry of extraEntries) {
      if (children.some((node) => node.entry.value === entry.value)) continue;
      rows.push({ key: entry.value, level, content: describeEntry(entry, depth) });
    }
    if (supplementNotice) appendStatusRow("supplement", { label: supplementNotice });
  }
  return rows;
}

/**
 * @param {Entry} entry
 * @param {number} depth
 * @returns {RowContent}
 */
function describeEntry({ label, badges, detail, disabledReason }, depth) {
  return { kind: "entry", depth, label, badges, detail: disabledReason ?? detail, disabled: Boolean(disabledReason) };
}
