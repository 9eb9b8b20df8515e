// The page's pool cards: health from the pool route, and capacity from each pool's root dataset.
import { createBadge, createElement, formatBytes } from "../picker/dom.js";
import { toRequestError } from "../picker/errors.js";
import { fetchPools, getHealthBadge } from "../picker/pools.js";

/** @typedef {import("../picker/pools.js").Pool} PoolRecord */
/** @typedef {import("../picker/dataset-source.js").Dataset} RootDataset */

/**
 * Prefers the root dataset's figures: a pool's own include RAIDZ parity, and CORE has none.
 * @param {PoolRecord | undefined} pool
 * @param {RootDataset | undefined} root
 */
function getCapacity(pool, root) {
  const [used, available] = [root?.used?.parsed, root?.available?.parsed];
  if (typeof used === "number" && typeof available === "number") {
    return { free: available, size: used + available, suffix: "" };
  }
  if (typeof pool?.free === "number" && pool.size) return { free: pool.free, size: pool.size, suffix: " raw" };
  return undefined;
}

/**
 * @param {string} name
 * @param {PoolRecord | undefined} pool
 * @param {RootDataset | undefined} root
 * @param {boolean} [isRootLoading]
 */
function createPoolCard(name, pool, root, isRootLoading = false) {
  const card = createElement("li", {}, createElement("strong", {}, name));
  if (pool) card.append(createBadge(getHealthBadge(pool)));
  const capacity = getCapacity(pool, root);
  if (isRootLoading) {
    card.append(createElement("meter", { "aria-hidden": "true" }), createElement("small", {}, "Loading…"));
  } else if (capacity) {
    const { free, size, suffix } = capacity;
    card.append(
      createElement("meter", { max: `${size}`, value: `${size - free}`, "aria-label": `Space used in ${name}` }),
      createElement("small", {}, `${formatBytes(free)} free of ${formatBytes(size)}${suffix}`),
    );
  } else {
    card.append(createElement("small", {}, "Capacity unknown"));
  }
  if (pool?.status_detail) card.append(createElement("small", {}, pool.status_detail));
  return card;
}

/**
 * Resolves to no datasets if the client lacks the route.
 * @param {import("../picker/client.js").FacadeClient} client
 * @returns {Promise<RootDataset[]>}
 */
async function fetchRootDatasets(client) {
  const { routes } = await client.fetchIdentity();
  if (!routes.includes("pool/dataset")) return [];
  const query = { "extra.retrieve_children": "false", fields: "name,used.parsed,available.parsed" };
  return (await client.fetchList("pool/dataset", { query })).items;
}

/**
 * Builds the cards from whichever of the two routes responds.
 * @param {import("../picker/client.js").FacadeClient} client
 * @param {(cards: HTMLElement[]) => void} onHealthLoaded Gets cards without capacity: the dataset query can take seconds.
 */
export async function loadPoolCards(client, onHealthLoaded) {
  const results = await Promise.allSettled([
    fetchPools(client).then((pools) => {
      onHealthLoaded(pools.map((pool) => createPoolCard(pool.name, pool, undefined, true)));
      return pools;
    }),
    fetchRootDatasets(client),
  ]);
  const [poolResult, rootResult] = results;
  const pools = poolResult.status === "fulfilled" ? poolResult.value : [];
  const roots = rootResult.status === "fulfilled" ? rootResult.value : [];
  const cards = [...new Set([...pools, ...roots].map(({ name }) => name))].map((name) =>
    createPoolCard(
      name,
      pools.find((pool) => pool.name === name),
      roots.find((root) => root.name === name),
    ),
  );
  const failure = results.find((result) => result.status === "rejected");
  return { cards, errorMessage: failure ? toRequestError(failure.reason).message : "" };
}
