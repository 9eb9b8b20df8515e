// The page's pool cards: health from the pool route, and capacity from each pool's root dataset.
import { createElement, formatBytes } from "../picker/dom.js";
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
  if (pool) {
    const { text, severity } = getHealthBadge(pool);
    card.append(createElement("span", { class: `badge ${severity}` }, text));
  }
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
 * Builds the cards from whichever of the two routes responds. A 403 means that the client's scope lacks the route.
 * @param {import("../picker/client.js").FacadeClient} client
 * @param {AbortSignal} signal
 * @param {(cards: HTMLElement[]) => void} onHealthLoaded Gets cards without capacity: the dataset query can take seconds.
 */
export async function loadPoolCards(client, signal, onHealthLoaded) {
  const query = { "extra.retrieve_children": "false", fields: "name,used.parsed,available.parsed" };
  const results = await Promise.allSettled([
    fetchPools(client, { signal }).then((pools) => {
      onHealthLoaded(pools.map((pool) => createPoolCard(pool.name, pool, undefined, true)));
      return pools;
    }),
    client.fetchList("pool/dataset", { query, signal }),
  ]);
  const [poolResult, rootResult] = results;
  const pools = poolResult.status === "fulfilled" ? poolResult.value : [];
  /** @type {RootDataset[]} */
  const roots = rootResult.status === "fulfilled" ? rootResult.value.items : [];
  const cards = [...new Set([...pools, ...roots].map(({ name }) => name))].map((name) =>
    createPoolCard(
      name,
      pools.find((pool) => pool.name === name),
      roots.find((root) => root.name === name),
    ),
  );
  /** @type {import("../picker/errors.js").RequestError[]} */
  const errors = results.flatMap((result) => (result.status === "rejected" ? [result.reason] : []));
  const error = errors.length === results.length ? errors[0] : errors.find(({ isDenied }) => !isDenied);
  return { cards, errorMessage: error?.message ?? "" };
}
