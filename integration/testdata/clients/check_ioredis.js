// Drives the server at the URL in argv[2] with ioredis.
import assert from "node:assert/strict";
import Redis from "ioredis";

const redis = new Redis(process.argv[2]);
redis.on("error", assert.ifError);
assert.deepEqual(await redis.call("CL.THROTTLE", "a", 4, 1, 3600), [0, 5, 4, -1, 3600]);

for (const [key, batch] of [["b", redis.multi()], ["c", redis.pipeline()]]) {
  for (let i = 0; i < 3; i++) batch.call("CL.TAKE", key, "sliding-log", 2, "1h");
  assert.deepEqual((await batch.exec()).map(([error, reply]) => error ?? reply[0]), [0, 0, 1]);
}

// The first call is an EVAL, and the second an EVALSHA.
redis.defineCommand("limited", { numberOfKeys: 1, lua: "return redis.call('CL.THROTTLE', KEYS[1], 0, 1, 3600)[1]" });
assert.deepEqual([await redis.limited("d"), await redis.limited("d")], [0, 1]);

await assert.rejects(redis.call("CL.TAKE", "no-rule"), /NORULE/);
assert.deepEqual((await redis.scanStream().toArray()).flat().sort(), ["a", "b", "c", "d"]);
assert.equal(await redis.quit(), "OK");
console.log("passed");
