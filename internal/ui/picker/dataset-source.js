// Loads one level of datasets at a time.
import { formatBytes } from "./dom.js";
import { fetchPools, getHealthBadge } from "./pools.js";

/**
 * @typedef {object} Dataset
 * @property {string} name
 * @property {string} [type] Absent for an ancestor outside the client's scope.
 * @property {boolean} [locked]
 * @property {boolean} [encrypted]
 * @property {number} child_count
 * @property {{parsed?: boolean | null}} [readonly]
 * @property {{parsed?: number | null}} [used]
 * @property {{parsed?: number | null}} [available]
 */

/**
 * @param {Dataset} dataset
 * @returns {Entry}
 */
function createDatasetEntry({ name, type, locked, encrypted, readonly, used, available, child_count }) {
  /** @type {Badge[]} */
  const badges = [];
  const entry = { value: name, label: name.slice(name.lastIndexOf("/") + 1), expandable: child_count > 0, badges };
  if (!type) return { ...entry, disabledReason: "outside your scope" };

  if (type === "VOLUME") badges.push({ text: "volume", severity: "info" });
  if (locked) badges.push({ text: "locked", severity: "warning" });
  else if (encrypted) badges.push({ text: "encrypted", severity: "info" });
  if (readonly?.parsed) badges.push({ text: "read-only", severity: "warning" });
  const [byteCount, suffix] = type === "VOLUME" ? [used?.parsed, "used"] : [available?.parsed, "free"];
  return { ...entry, detail: typeof byteCount === "number" ? `${formatBytes(byteCount)} ${suffix}` : "" };
}

/**
 * Returns an RE2 pattern that finds `filter` in a name's last component. A substring filter on the
 * full name would match every child whenever it matches the parent.
 * @param {LevelRequest} request
 */
function createNamePattern({ parent, filter }) {
  return `(?i)${parent ? ".*/" : ""}[^/]*${filter.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}[^/]*$`;
}

/** @implements {TreeSource} */
export class DatasetSource {
  emptyText = "No datasets";
  verifiesSelection = false;
  #client;

  /** @param {import("./client.js").FacadeClient} client */
  constructor(client) {
    this.#client = client;
  }

  /** @param {LevelRequest} request */
  async fetchPage(request) {
    const { parent, filter, offset, limit, signal, revalidate } = request;
    const query = {
      ...(parent && { parent }),
      ...(filter && { name__regex: createNamePattern(request) }),
      "extra.retrieve_children": "false",
      fields: "name,type,locked,encrypted,child_count,readonly.parsed,used.parsed,available.parsed",
      sort: "name",
      offset: String(offset),
      limit: String(limit),
    };
    const { items, totalCount } = await this.#client.fetchList("pool/dataset", { query, signal, revalidate });
    return { entries: items.map(createDatasetEntry), totalCount };
  }

  /**
   * Marks the root datasets of unhealthy pools, and lists the pools that have no root dataset.
   * @param {LevelRequest} request
   * @returns {Promise<Supplement>}
   */
  async fetchSupplement(request) {
    if (request.parent) return { entries: [] };
    try {
      const entries = (await fetchPools(this.#client, request))
        .filter(({ name }) => name.toLowerCase().includes(request.filter.toLowerCase()))
        .map((pool) => ({
          value: pool.name,
          label: pool.name,
          expandable: false,
          badges: [getHealthBadge(pool)],
          disabledReason: "pool unavailable",
        }));
      return { entries: entries.filter(({ badges }) => badges[0]?.severity !== "ok") };
    } catch (error) {
      const { isDenied, message } = /** @type {import("./errors.js").RequestError} */ (error);
      // The `pool` route is optional, for the instance and for the client.
      return { entries: [], failed: true, notice: isDenied ? "" : `Pool health is unknown. ${message}` };
    }
  }
}
