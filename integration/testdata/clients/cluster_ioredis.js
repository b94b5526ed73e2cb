// Sends each line of standard input as a command, through ioredis's cluster client.
// argv[2] is the port of one node. It prints one line for each reply or error.
import { createInterface } from "node:readline";
import { Cluster } from "ioredis";

const cluster = new Cluster([{ host: "127.0.0.1", port: Number(process.argv[2]) }]).on("error", () => {});
for await (const line of createInterface({ input: process.stdin })) {
  console.log(await cluster.call(...line.split(" ")).then((reply) => reply.join(" "), String));
}
cluster.disconnect();
