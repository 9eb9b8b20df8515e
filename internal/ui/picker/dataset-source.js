// Loads one level of datasets at a time, searches them, and applies the element's constraints.
import { formatBytes } from "./dom.js";
import { RequestError, toRequestError } from "./errors.js";
import { fetchExactMatchesFirst, getLastComponent, normalizeValue, toSearchResult } from "./matching.js";
import { fetchPools, getHealthBadge } from "./pools.js";

/**
 * @typedef {object} Dataset
 * @property {string} name
 * @property {boolean} in_scope False for an ancestor of the client's scope.
 * @property {number} child_count
 * @property {string} [type]
 * @property {string | null} [mountpoint]
 * @property {boolean} [locked]
 * @property {boolean} [encrypted]
 * @property {{parsed?: boolean | null}} [readonly]
 * @property {{parsed?: number | null}} [used]
 * @property {{parsed?: number | null}} [available]
 */

const DATASET_FIELDS =
  "name,in_scope,child_count,type,mountpoint,locked,encrypted,readonly.parsed,used.parsed,available.parsed";

/**
 * @param {Dataset} dataset
 * @returns {Badge[]}
 */
export function getAccessBadges({ locked, encrypted, readonly }) {
  /** @type {Badge[]} */
  const badges = [];
  if (locked) badges.push({ text: "locked", severity: "warning" });
  else if (encrypted) badges.push({ text: "encrypted", severity: "info" });
  if (readonly?.parsed) badges.push({ text: "read-only", severity: "warning" });
  return badges;
}

/**
 * Returns why `dataset` does not meet the constraints, or undefined if it does.
 * @param {Dataset} dataset
 * @param {SourceOptions} options
 */
function findViolation({ type, mountpoint, locked, readonly }, options) {
  if (options.type && options.type !== type?.toLowerCase()) return `not a ${options.type}`;
  if (options.valueField === "mountpoint" && !mountpoint?.startsWith("/")) return "no mountpoint";
  if ((options.unlocked || options.writable) && locked) return "must be unlocked";
  if (options.writable && readonly?.parsed) return "must be writable";
  return undefined;
}

/**
 * @param {Dataset} dataset
 * @param {SourceOptions} options
 * @returns {Entry}
 */
function createDatasetEntry(dataset, options) {
  const { name, in_scope, child_count, type, mountpoint, used, available } = dataset;
  const entry = { value: name, label: getLastComponent(name), expandable: child_count > 0 };
  if (!in_scope) return { ...entry, badges: [], disabledReason: "outside your scope" };

  const badges = getAccessBadges(dataset);
  if (type === "VOLUME") badges.unshift({ text: "volume", severity: "info" });
  const [byteCount, suffix] = type === "VOLUME" ? [used?.parsed, "used"] : [available?.parsed, "free"];
  return {
    ...entry,
    formValue: options.valueField === "mountpoint" && mountpoint?.startsWith("/") ? mountpoint : undefined,
    badges,
    detail: typeof byteCount === "number" ? `${formatBytes(byteCount)} ${suffix}` : "",
    disabledReason: findViolation(dataset, options),
    item: dataset,
  };
}

/** @param {SourceOptions} options */
function validateOptions({ type, valueField }) {
  if (!["", "filesystem", "volume"].includes(type)) {
    throw new RequestError(`type "${type}" is neither "filesystem" nor "volume".`);
  }
  if (!["", "name", "mountpoint"].includes(valueField)) {
    throw new RequestError(`value-field "${valueField}" is neither "name" nor "mountpoint".`);
  }
}

/** @implements {TreeSource} */
export class DatasetSource {
  emptyText = "No datasets";
  searchesScope = true;
  #client;
  #options;

  /**
   * @param {import("./client.js").FacadeClient} client
   * @param {SourceOptions} options
   */
  constructor(client, options) {
    this.#client = client;
    this.#options = options;
  }

  /** @param {PageRequest} request */
  fetchPage(request) {
    return this.#fetchDatasets(request.parent ? { parent: request.parent } : {}, request);
  }

  /**
   * @param {string} parent
   * @param {string} label
   */
  async fetchChild(parent, label) {
    return (await this.#fetchDatasets({ name: parent ? `${parent}/${label}` : label })).entries[0];
  }

  /**
   * An exact match has the text as its full name, or as its last components.
   * @param {PageRequest} request
   */
  async search(request) {
    const filter = normalizeValue(request.filter);
    const field = filter.startsWith("/mnt/") ? "mountpoint" : "name";
    const exactFilters = { [`${field}__regex`]: `(?i)(.*/)?${filter.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$` };
    const otherFilters = { [`${field}__Crin`]: filter, [`${field}__C!=`]: filter, [`${field}__C!$`]: `/${filter}` };
    const { entries, totalCount } = await fetchExactMatchesFirst({ ...request, filter }, (isExact, offset) =>
      this.#fetchDatasets({ in_scope: "true", ...(isExact ? exactFilters : otherFilters) }, { ...request, offset }),
    );
    return { entries: entries.map(toSearchResult), totalCount };
  }

  /** @param {string} value A name or a mountpoint. */
  async fetchEntry(value) {
    const field = value.startsWith("/") ? "mountpoint" : "name";
    const [entry] = (await this.#fetchDatasets({ [field]: value, in_scope: "true" })).entries;
    if (!entry) throw new RequestError(`“${value}” is not the ${field} of a dataset in your scope.`, 404);
    return entry;
  }

  /**
   * Marks the root datasets of unhealthy pools, and lists the pools that have no root dataset.
   * @returns {Promise<Supplement>}
   */
  async fetchSupplement() {
    try {
      const extraEntries = (await fetchPools(this.#client))
        .map((pool) => ({
          value: pool.name,
          label: pool.name,
          expandable: false,
          badges: [getHealthBadge(pool)],
          disabledReason: "pool unavailable",
        }))
        .filter(({ badges }) => badges[0]?.severity !== "ok");
      return { marks: new Map(extraEntries.map(({ value, badges }) => [value, { badges }])), extraEntries };
    } catch (error) {
      return { marks: new Map(), notice: `Pool health is unknown. ${toRequestError(error).message}` };
    }
  }

  /**
   * @param {Record<string, string>} filters
   * @param {Partial<PageRequest>} [request]
   * @returns {Promise<Page>}
   */
  async #fetchDatasets(filters, { offset = 0, limit = 1, signal } = {}) {
    validateOptions(this.#options);
    const query = {
      ...filters,
      "extra.retrieve_children": "false",
      fields: [DATASET_FIELDS, ...(this.#options.fields.match(/[^\s,]+/g) ?? [])].join(),
      sort: "name",
      offset: String(offset),
      limit: String(limit),
    };
    const { items, totalCount } = await this.#client.fetchList("pool/dataset", { query, signal });
    return { entries: items.map((dataset) => createDatasetEntry(dataset, this.#options)), totalCount };
  }
}
