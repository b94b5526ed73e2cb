// Drives the server at the URL in argv[2] with node-redis.
import assert from "node:assert/strict";
import { createClient } from "redis";

const client = await createClient({ url: process.argv[2] }).on("error", assert.ifError).connect();
assert.deepEqual(await client.sendCommand(["CL.THROTTLE", "a", "4", "1", "3600"]), [0, 5, 4, -1, 3600]);

const take = (key) => ["CL.TAKE", key, "sliding-log", "1", "1h"];
const limited = (replies) => replies.map((reply) => reply[0]);
assert.deepEqual(limited(await client.multi().addCommand(take("b")).addCommand(take("b")).exec()), [0, 1]);
assert.deepEqual(limited(await Promise.all([client.sendCommand(take("c")), client.sendCommand(take("c"))])), [0, 1]);

await assert.rejects(client.sendCommand(["CL.TAKE", "no-rule"]), /NORULE/);
const keys = [];
for await (const page of client.scanIterator()) keys.push(...page);
assert.deepEqual(keys.sort(), ["a", "b", "c"]);
assert.equal((await client.clientInfo()).id, await client.clientId());
await client.close();
console.log("passed");
