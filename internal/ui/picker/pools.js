// Pool health, for the dataset picker's top level and for the page's pool list.

/**
 * @typedef {object} Pool
 * @property {string} name
 * @property {string} status
 * @property {boolean} [healthy]
 * @property {boolean} [warning]
 * @property {string | null} [status_detail]
 * @property {number | null} [size] Null while the pool is offline, and absent on CORE.
 * @property {number | null} [free]
 */

/**
 * Resolves to no pools if the client lacks the `pool` route, which is optional.
 * @param {import("./client.js").FacadeClient} client
 * @returns {Promise<Pool[]>}
 */
export async function fetchPools(client) {
  const { routes } = await client.fetchIdentity();
  if (!routes.includes("pool")) return [];
  const query = { select: "name,status,healthy,warning,status_detail,size,free" };
  return (await client.fetchList("pool", { query })).items;
}

/**
 * @param {Pool} pool
 * @returns {Badge}
 */
export function getHealthBadge({ status, healthy, warning }) {
  if (status === "DEGRADED") return { text: "degraded", severity: "warning" };
  if (status !== "ONLINE") return { text: String(status).toLowerCase(), severity: "error" };
  if (healthy === false) return { text: "unhealthy", severity: "error" };
  if (warning) return { text: "warning", severity: "warning" };
  return { text: "online", severity: "ok" };
}
