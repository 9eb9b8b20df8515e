// Names and paths as users enter them, and the order of their matches.

/**
 * Removes what pasting adds to a name or path: trailing slashes and line breaks. A space can be part of a name.
 * @param {string} text
 */
export function normalizeValue(text) {
  return text.replace(/(?<=.)\/*[\r\n]*$/, "");
}

/**
 * Returns whether `value` is `ancestor` or lies below it, by whole components.
 * @param {string} value
 * @param {string} ancestor
 */
export function isWithin(value, ancestor) {
  return `${value}/`.startsWith(ancestor === "/" ? "/" : `${ancestor}/`);
}

/** @param {string} value */
export function getLastComponent(value) {
  return value.slice(value.lastIndexOf("/") + 1);
}

/**
 * @param {Entry} entry
 * @returns {Entry}
 */
export function toSearchResult(entry) {
  return { ...entry, label: entry.value, expandable: false };
}

/**
 * Returns a page of the concatenation of two lists: the exact matches, and the other matches. The facade sorts
 * only by name, where an exact match can be on any page.
 * @param {PageRequest} request
 * @param {(isExact: boolean, offset: number) => Promise<Page>} fetchMatches
 * @returns {Promise<Page>}
 */
export async function fetchExactMatchesFirst({ filter, offset, limit }, fetchMatches) {
  const exactPage = fetchMatches(true, offset);
  const otherOffset = offset === 0 ? 0 : Math.max(0, offset - (await exactPage).totalCount);
  const [exact, other] = await Promise.all([exactPage, fetchMatches(false, otherOffset)]);
  // The exact matches ignore letter case. The full name ranks first, and then the same case.
  const getRank = (/** @type {Entry} */ { value }) => (value === filter ? 0 : value.endsWith(filter) ? 1 : 2);
  const rankedEntries = exact.entries.toSorted((a, b) => getRank(a) - getRank(b));
  return {
    entries: [...rankedEntries, ...other.entries].slice(0, limit),
    totalCount: exact.totalCount + other.totalCount,
  };
}
