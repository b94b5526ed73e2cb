// Connects each Node.js client over TLS. The arguments are the port, the password and the certificate to trust.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { GlideClient } from "@valkey/valkey-glide";
import Redis from "ioredis";
import { createClient } from "redis";

const [host, port, password, ca] = ["127.0.0.1", Number(process.argv[2]), process.argv[3], readFileSync(process.argv[4])];
const take = (key) => ["CL.TAKE", key, "sliding-log", "2", "1h"];
const granted = [0, 2, 1, 0, 3600000, 0];

const ioredis = new Redis({ host, port, password, tls: { ca } }).on("error", assert.ifError);
assert.deepEqual(await ioredis.call(...take("ioredis")), granted);
await ioredis.quit();

const nodeRedis = await createClient({ password, socket: { host, port, tls: true, ca } }).on("error", assert.ifError).connect();
assert.deepEqual(await nodeRedis.sendCommand(take("node-redis")), granted);
await nodeRedis.close();

const glide = await GlideClient.createClient({
  addresses: [{ host, port }],
  credentials: { password },
  useTLS: true,
  requestTimeout: 10000,
  advancedConfiguration: { connectionTimeout: 10000, tlsAdvancedConfiguration: { rootCertificates: ca } },
});
assert.deepEqual(await glide.customCommand(take("glide")), granted);
glide.close();
console.log("passed");
