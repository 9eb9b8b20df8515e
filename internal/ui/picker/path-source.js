// Loads one directory at a time, completes typed paths, and verifies a path by listing it.
import { getAccessBadges } from "./dataset-source.js";
import { RequestError, toRequestError } from "./errors.js";
import { fetchExactMatchesFirst, getLastComponent, isWithin, toSearchResult } from "./matching.js";
import { fetchRestrictedDatasets, findHoldingDataset } from "./mounts.js";
import { PAGE_SIZE } from "./tree-node.js";

/**
 * @param {string} value
 * @param {string} label
 * @param {boolean | null} [hasAcl]
 * @returns {Entry}
 */
function createDirectoryEntry(value, label, hasAcl) {
  return { value, label, expandable: true, badges: hasAcl ? [{ text: "ACL", severity: "info" }] : [] };
}

/**
 * Removes empty and "." components. The facade would resolve ".." lexically, which is wrong after a symlink.
 * @param {string} text
 */
function cleanPath(text) {
  const components = text.split("/").filter((component) => component !== "" && component !== ".");
  if (!text.startsWith("/")) throw new RequestError(`“${text}” is not an absolute path.`, 400);
  if (components.includes("..")) throw new RequestError(`“${text}” has a “..” component.`, 400);
  return `/${components.join("/")}`;
}

/** @implements {TreeSource} */
export class PathSource {
  emptyText = "No subdirectories";
  searchesScope = false;
  #client;
  #options;
  /** @type {Map<string, Promise<Page>>} By path. Opening a directory and verifying it share this request. */
  #firstPages = new Map();
  /** @type {ReturnType<typeof fetchRestrictedDatasets> | undefined} */
  #restrictedDatasets;

  /**
   * @param {import("./client.js").FacadeClient} client
   * @param {SourceOptions} options
   */
  constructor(client, options) {
    this.#client = client;
    this.#options = options;
  }

  /**
   * @param {PageRequest} request
   * @returns {Promise<Page>}
   */
  async fetchPage(request) {
    const { parent, filter, offset } = request;
    if (!parent) return this.#findRoots((root) => root.toLowerCase().includes(filter.toLowerCase()));
    if (!filter) return offset === 0 ? this.#fetchFirstPage(parent) : this.#listDirectories(parent, [], request);
    const exactFilters = [["name", "C=", filter]];
    const otherFilters = [
      ["name", "Crin", filter],
      ["name", "C!=", filter],
    ];
    return fetchExactMatchesFirst(request, (isExact, offset) =>
      this.#listDirectories(parent, isExact ? exactFilters : otherFilters, { ...request, offset }),
    );
  }

  /**
   * @param {string} parent
   * @param {string} label
   */
  async fetchChild(parent, label) {
    if (!parent) return undefined; // the top level has one page
    return (await this.#listDirectories(parent, [["name", "=", label]])).entries[0];
  }

  /**
   * Completes the last component of an absolute path. Without a match, the page's notice has the reason.
   * @param {PageRequest} request
   * @returns {Promise<Page>}
   */
  async search(request) {
    const text = request.filter;
    const name = getLastComponent(text);
    try {
      const parent = cleanPath(text.slice(0, text.length - name.length));
      const page = (await this.#isInScope(parent))
        ? await this.fetchPage({ ...request, parent, filter: name })
        : await this.#findRoots((root) => root.startsWith(text));
      if (page.totalCount === 0) await this.fetchEntry(text);
      return { ...page, entries: page.entries.map(toSearchResult) };
    } catch (error) {
      const { concernsValue, message } = toRequestError(error);
      if (!concernsValue) throw error;
      return { entries: [], totalCount: 0, notice: message };
    }
  }

  /**
   * @param {string} value
   * @returns {Promise<Entry>}
   */
  async fetchEntry(value) {
    const path = cleanPath(value);
    // The facade also lists an ancestor of the scope.
    if (!(await this.#isInScope(path))) throw new RequestError(`“${path}” is outside your scope.`, 403);
    const [access] = await Promise.all([this.#fetchAccess(path), this.#fetchFirstPage(path)]);
    const name = getLastComponent(path);
    return {
      ...createDirectoryEntry(path, name),
      ...(access?.dataset && this.#createMark(access.dataset)),
      item: {
        name,
        path,
        locked: access ? Boolean(access.dataset?.locked) : null,
        readonly: access ? Boolean(access.dataset?.readonly?.parsed) : null,
      },
    };
  }

  /**
   * Marks the mountpoints of locked and read-only datasets.
   * @returns {Promise<Supplement>}
   */
  async fetchSupplement() {
    try {
      const datasets = (await this.#fetchRestrictedDatasets()) ?? [];
      return { marks: new Map(datasets.map((dataset) => [dataset.mountpoint, this.#createMark(dataset)])) };
    } catch (error) {
      const notice = `Locked and read-only datasets are not marked. ${toRequestError(error).message}`;
      return { marks: new Map(), notice };
    }
  }

  /**
   * @param {import("./dataset-source.js").Dataset} dataset
   * @returns {Partial<Entry>}
   */
  #createMark(dataset) {
    const badges = getAccessBadges(dataset);
    if (dataset.locked) return { badges, expandable: false, disabledReason: "must be unlocked" };
    if (this.#options.writable && dataset.readonly?.parsed) return { badges, disabledReason: "must be writable" };
    return { badges };
  }

  #fetchRestrictedDatasets() {
    this.#restrictedDatasets ??= fetchRestrictedDatasets(this.#client);
    return this.#restrictedDatasets;
  }

  /**
   * Resolves to undefined if the state of the datasets is unknown, and no constraint depends on it.
   * @param {string} path
   */
  async #fetchAccess(path) {
    try {
      const datasets = await this.#fetchRestrictedDatasets();
      if (!datasets) throw new RequestError("Only a client with the route pool/dataset can verify this constraint.");
      return { dataset: await findHoldingDataset(this.#client, datasets, path) };
    } catch (error) {
      if (!this.#options.writable && !this.#options.unlocked) return undefined;
      this.#restrictedDatasets = undefined;
      throw error;
    }
  }

  /**
   * Starting at /mnt would miss a root elsewhere, and would offer ancestors that are outside the scope.
   * @param {(root: string) => boolean} isMatch
   * @returns {Promise<Page>}
   */
  async #findRoots(isMatch) {
    const { routes, paths } = await this.#client.fetchIdentity();
    if (!routes.includes("filesystem/listdir")) {
      throw new RequestError("Your scope does not have the route filesystem/listdir.", 403);
    }
    const roots = paths.filter(isMatch).sort();
    return { entries: roots.map((root) => createDirectoryEntry(root, root)), totalCount: roots.length };
  }

  /** @param {string} path */
  async #isInScope(path) {
    return (await this.#findRoots((root) => isWithin(path, root))).totalCount > 0;
  }

  /** @param {string} path */
  #fetchFirstPage(path) {
    const page = this.#firstPages.get(path) ?? this.#listDirectories(path, []);
    this.#firstPages.set(path, page);
    page.catch(() => this.#firstPages.delete(path));
    return page;
  }

  /**
   * With exactly this type filter, the facade can list a directory that has a million files or a FIFO.
   * @param {string} path
   * @param {string[][]} filters
   * @param {Partial<PageRequest>} [request]
   * @returns {Promise<Page>}
   */
  async #listDirectories(path, filters, { offset = 0, limit = PAGE_SIZE, signal } = {}) {
    const body = {
      path,
      "query-filters": [["type", "=", "DIRECTORY"], ...filters],
      "query-options": { select: ["name", "path", "acl"], order_by: ["name"], offset, limit },
    };
    const { items, totalCount } = await this.#client.fetchList("filesystem/listdir", { body, signal });
    return { entries: items.map(({ path, name, acl }) => createDirectoryEntry(path, name, acl)), totalCount };
  }
}
