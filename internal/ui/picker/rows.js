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
 * @property {number} [position] The 1-based index in the level.
 * @property {number} [setSize]
 */

/**
 * @typedef {object} Row
 * @property {string} key Unique in the tree, and stable across updates.
 * @property {Level} level The node whose level contains the row.
 * @property {Level} [node] The node that the row displays.
 * @property {() => unknown} [runAction]
 * @property {RowContent} content
 */

/**
 * @param {Level} level
 * @param {{selectedValue: string, emptyText: string}} options
 * @param {number} [depth]
 * @returns {Row[]}
 */
export function buildRows(level, options, depth = 0) {
  if (!level.loaded) return [];
  const { children, appliedFilter, totalCount, remainingCount, supplement, loading, errorMessage } = level;
  const supplementByValue = new Map(supplement.entries.map((entry) => [entry.value, entry]));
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
    const childValues = new Set(children.map(({ entry }) => entry.value));
    const matchCount = totalCount + supplement.entries.filter(({ value }) => !childValues.has(value)).length;
    const label = `${formatCount(matchCount)} ${matchCount === 1 ? "match" : "matches"} for “${appliedFilter}”`;
    appendStatusRow("filter", { label, detail: "Clear filter" }, () => level.setFilter(""));
  } else if (totalCount === 0) {
    appendStatusRow("empty", { label: level.parent ? options.emptyText : "Nothing is available in your scope" });
  }

  for (const [index, node] of children.entries()) {
    const { entry } = node;
    /** @type {RowContent} */
    const content = {
      ...describeEntry(entry, depth),
      badges: [...(supplementByValue.get(entry.value)?.badges ?? []), ...entry.badges],
      errorMessage: node.loaded ? "" : node.errorMessage,
      expanded: entry.expandable ? node.expanded : undefined,
      selected: entry.disabledReason ? undefined : entry.value === options.selectedValue,
      loading: node.loading,
      position: index + 1,
      setSize: totalCount,
    };
    supplementByValue.delete(entry.value);
    rows.push({ key: entry.value, level, node, content });
    if (node.expanded) rows.push(...buildRows(node, options, depth + 1));
  }

  if (errorMessage) {
    appendStatusRow("more", { label: "Not loaded", errorMessage }, () => level.loadNextPage());
  } else if (remainingCount > 0) {
    const label = `Show ${Math.min(PAGE_SIZE, remainingCount)} more`;
    const detail = `${formatCount(children.length)} of ${formatCount(totalCount)}`;
    appendStatusRow("more", { label, detail, loading }, () => level.loadNextPage());
  } else {
    for (const entry of supplementByValue.values()) {
      rows.push({ key: entry.value, level, content: describeEntry(entry, depth) });
    }
    if (supplement.notice) appendStatusRow("supplement", { label: supplement.notice });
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
