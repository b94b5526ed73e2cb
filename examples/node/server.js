// Says hello behind the rate-limiting middleware.
import { createServer } from "node:http";
import { rateLimit } from "./ratelimit.js";

const { CHARGE_ONCE, LIMITER_URL, ON_OUTAGE, PORT } = process.env;
if (!LIMITER_URL) throw new Error("LIMITER_URL is not set");
const limit = rateLimit(LIMITER_URL, /** @type {"open" | "closed"} */ (ON_OUTAGE), { chargeOnce: CHARGE_ONCE === "1" });

createServer((request, response) => limit(request, response, () => response.end("hello\n"))).listen(Number(PORT), "127.0.0.1");
