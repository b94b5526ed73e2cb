// What the server answers, and how to ask it.

/**
 * @typedef {{allowed: number, denied: number, shadow: number}} Counts
 * @typedef {{key: string, calls: number}} KeyCalls
 * @typedef {{line: string, calls: Counts}} Rule
 * @typedef {{source: string, seconds: number, calls: Counts, rules: Rule[], busiest: KeyCalls[], denied: KeyCalls[]}} Traffic
 * @typedef {{id: string, address: string, role: string, reachable: boolean, release: string, applied: number}} Member
 * @typedef {{version: string, notReady: string, node: string, durability: string, members: Member[] | null,
 *   keys: number, ruleCount: number, memory: number, maxMemory: number, clients: number, waiters: number,
 *   traffic: Traffic | null, problem: string}} Overview
 */

const timeoutMs = 8000;

/** @param {string} path */
async function get(path) {
  // The page's own URL may hold a password, which fetch refuses.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(timeoutMs) });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

/** @returns {Promise<Overview>} */
export const readOverview = () => get("api/overview");

/**
 * @param {string} key
 * @returns {Promise<[label: string, value: string][]>}
 */
export const readKey = (key) => get(`api/key?${new URLSearchParams({ key })}`);
