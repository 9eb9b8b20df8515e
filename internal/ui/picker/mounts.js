// Finds the directories of locked and read-only datasets. A listing does not tell them from other directories.
import { isWithin } from "./matching.js";

/** @typedef {import("./dataset-source.js").Dataset & {mountpoint: string}} MountedDataset */

/**
 * @param {import("./client.js").FacadeClient} client
 * @param {Record<string, string>} filters
 * @returns {Promise<MountedDataset[]>}
 */
async function fetchMountedDatasets(client, filters) {
  const query = { "mountpoint__^": "/", ...filters, select: "mountpoint,locked,readonly.parsed" };
  return (await client.fetchList("pool/dataset", { query })).items;
}

/**
 * Resolves to the locked and the read-only datasets, or to undefined if the client lacks the dataset route.
 * @param {import("./client.js").FacadeClient} client
 */
export async function fetchRestrictedDatasets(client) {
  const { routes } = await client.fetchIdentity();
  if (!routes.includes("pool/dataset")) return undefined;
  const lists = await Promise.all([
    fetchMountedDatasets(client, { locked: "true" }),
    fetchMountedDatasets(client, { "readonly.parsed": "true" }),
  ]);
  return lists.flat();
}

/**
 * Resolves to the dataset that holds `path`, if `restrictedDatasets` has one at or above `path`.
 * @param {import("./client.js").FacadeClient} client
 * @param {MountedDataset[]} restrictedDatasets
 * @param {string} path
 */
export async function findHoldingDataset(client, restrictedDatasets, path) {
  const restricted = findLongestMountpoint(restrictedDatasets, path);
  if (!restricted || restricted.mountpoint === path) return restricted;
  // A writable dataset can be mounted between the two.
  const descendants = await fetchMountedDatasets(client, { "mountpoint__^": `${restricted.mountpoint}/` });
  return findLongestMountpoint(descendants, path) ?? restricted;
}

/**
 * @param {MountedDataset[]} datasets
 * @param {string} path
 */
function findLongestMountpoint(datasets, path) {
  const ancestors = datasets.filter(({ mountpoint }) => isWithin(path, mountpoint));
  return ancestors.sort((a, b) => b.mountpoint.length - a.mountpoint.length)[0];
}
