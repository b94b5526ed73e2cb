// Middleware for node:http, Connect or Express that asks throttled about each request.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis, ReplyError } from "ioredis";

const TIMEOUT_MS = 500; // for each attempt
const ATTEMPTS = 3;
const MAX_DELAY = "500ms"; // a request due within this time is delayed, not denied

/**
 * @typedef {object} Decision
 * @property {boolean} allowed
 * @property {number} waitMs The pause before going ahead or, if denied, before trying again; -1 for never.
 */

/**
 * @param {Redis} redis
 * @param {string} key
 * @param {boolean} chargeOnce
 * @returns {Promise<Decision>}
 */
async function take(redis, key, chargeOnce) {
  // RESERVE, never WAIT: every request shares this one connection.
  const args = [key, "RESERVE", MAX_DELAY];
  if (chargeOnce) args.push("ID", randomUUID()); // the same for all attempts
  for (let attempt = 1; ; attempt++) {
    try {
      const reply = /** @type {number[]} */ (await redis.call("CL.TAKE", args));
      return { allowed: reply[0] === 0, waitMs: reply[3] };
    } catch (error) {
      const worthRetrying = !(error instanceof ReplyError) || /^(TRYAGAIN|UNCERTAIN) /.test(error.message);
      if (attempt === ATTEMPTS || !worthRetrying) throw error;
    }
  }
}

/**
 * Limits each client address, under the server's rule for api:<address>.
 *
 * @param {string} url
 * @param {"open" | "closed"} onOutage While throttled gives no decision, "open" lets requests through unlimited and "closed" answers 503.
 * @param {{chargeOnce?: boolean}} [options] chargeOnce sends an ID with each call, so that a retry is never charged again.
 *   Use it for a quota where one unit matters. It makes every call wait for the server's disk, which a call on a per-second limit otherwise does not.
 * @returns {(request: import("node:http").IncomingMessage, response: import("node:http").ServerResponse, next: () => void) => Promise<void>}
 */
export function rateLimit(url, onOutage, { chargeOnce = false } = {}) {
  if (onOutage !== "open" && onOutage !== "closed") {
    throw new Error(`choose "open" or "closed" for outages, not ${onOutage}`);
  }
  const redis = new Redis(url, {
    commandTimeout: TIMEOUT_MS,
    connectTimeout: TIMEOUT_MS,
    socketTimeout: 0.9 * TIMEOUT_MS, // drops a silent connection before the next attempt can use it
    maxRetriesPerRequest: 0, // take does the retrying
    retryStrategy: () => 100,
  });
  redis.on("error", () => {}); // each request that it affects is logged below

  return async (request, response, next) => {
    // Behind a proxy, or for signed-in users, use an identity that you have verified.
    const address = request.socket.remoteAddress;
    if (address === undefined) {
      // The client has reset its connection. Serving it would charge a key that is not its own.
      response.destroy();
      return;
    }
    /** @type {Decision} */
    let decision = { allowed: true, waitMs: 0 };
    try {
      decision = await take(redis, `api:${address}`, chargeOnce);
    } catch (error) {
      console.warn(`no decision from the rate limiter, failing ${onOutage}: ${error}`);
      if (onOutage === "closed") {
        response.writeHead(503).end("rate limiter unavailable\n");
        return;
      }
    }
    if (!decision.allowed) {
      if (decision.waitMs >= 0) response.setHeader("Retry-After", Math.ceil(decision.waitMs / 1000));
      response.writeHead(429).end("too many requests\n");
      return;
    }
    if (decision.waitMs > 0) await sleep(decision.waitMs);
    response.setHeader("X-RateLimit-Wait-Ms", decision.waitMs);
    next();
  };
}
