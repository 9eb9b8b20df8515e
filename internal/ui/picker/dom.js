// DOM construction and number formatting. No source file parses markup, so text from TrueNAS stays text.

/**
 * Creates an element. A string in `children` becomes a text node.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function createElement(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** @param {Badge} badge */
export function createBadge({ text, severity }) {
  return createElement("span", { class: `badge ${severity}`, part: "badge" }, text);
}

/** @param {number} byteCount */
export function formatBytes(byteCount) {
  const exponent = Math.min(6, Math.floor(Math.log2(Math.max(1, byteCount)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][exponent];
  return `${(byteCount / 1024 ** exponent).toFixed(exponent === 0 ? 0 : 1)} ${unit}`;
}

/**
 * Inserts thousands separators. The first toLocaleString call would load ICU data and delay the first paint.
 * @param {number} count
 */
export function formatCount(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}
