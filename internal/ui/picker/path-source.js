// Loads one directory at a time.
import { formatCount } from "./dom.js";

/** @typedef {import("./errors.js").RequestError} RequestFailure */

/**
 * @param {string} value
 * @param {string} label
 * @param {boolean | null} [hasAcl]
 * @returns {Entry}
 */
function createDirectoryEntry(value, label, hasAcl) {
  return { value, label, expandable: true, badges: hasAcl ? [{ text: "ACL", severity: "info" }] : [] };
}

/** @implements {TreeSource} */
export class PathSource {
  emptyText = "No subdirectories";
  verifiesSelection = true;
  #client;

  /** @param {import("./client.js").FacadeClient} client */
  constructor(client) {
    this.#client = client;
  }

  /**
   * Requests directories only. With exactly this type filter the facade can list a directory that has a
   * million files or a FIFO.
   * @param {LevelRequest} request
   */
  async fetchPage(request) {
    if (!request.parent) return this.#fetchRoots(request);
    const { items, totalCount } = await this.#listDirectory("DIRECTORY", request);
    return { entries: items.map(({ path, name, acl }) => createDirectoryEntry(path, name, acl)), totalCount };
  }

  /**
   * Lists symlinks. The facade needs the whole directory for this, so it can fail where fetchPage succeeds.
   * @param {LevelRequest} request
   * @returns {Promise<Supplement>}
   */
  async fetchSupplement(request) {
    if (!request.parent) return { entries: [] };
    try {
      const { items, totalCount } = await this.#listDirectory("SYMLINK", request);
      const omittedCount = totalCount - items.length;
      return {
        entries: items.map(({ path, name }) => ({
          value: path,
          label: name,
          expandable: false,
          badges: [],
          disabledReason: "symlink, not followed",
        })),
        notice: omittedCount > 0 ? `${formatCount(omittedCount)} more symlinks. Type to filter.` : "",
      };
    } catch (error) {
      const { message } = /** @type {RequestFailure} */ (error);
      return { entries: [], failed: true, notice: `Symlinks are not listed. ${message}` };
    }
  }

  /**
   * Returns the client's allowed paths, which the 403 for "/" names. Starting at /mnt would miss a root
   * elsewhere, and would offer ancestors that are outside the scope.
   * @param {LevelRequest} request
   */
  async #fetchRoots({ filter, offset, limit, ...options }) {
    const roots = await this.#listDirectory("DIRECTORY", {
      ...options,
      parent: "/",
      filter: "",
      offset: 0,
      limit: 1,
    }).then(
      () => ["/"],
      (/** @type {RequestFailure} */ error) => error.allowedPaths ?? Promise.reject(error),
    );
    const matches = roots.filter((path) => path.toLowerCase().includes(filter.toLowerCase())).sort();
    return {
      entries: matches.slice(offset, offset + limit).map((path) => createDirectoryEntry(path, path)),
      totalCount: matches.length,
    };
  }

  /**
   * @param {"DIRECTORY" | "SYMLINK"} type
   * @param {LevelRequest} request
   * @returns {Promise<{items: {name: string, path: string, acl?: boolean | null}[], totalCount: number}>}
   */
  #listDirectory(type, { parent, filter, offset, limit, signal, revalidate }) {
    const body = {
      path: parent,
      "query-filters": [["type", "=", type], ...(filter ? [["name", "Crin", filter]] : [])],
      "query-options": { select: ["name", "path", "acl"], order_by: ["name"], offset, limit },
    };
    return this.#client.fetchList("filesystem/listdir", { body, signal, revalidate });
  }
}
