"""Drives the server at the URL in argv[1] with redis-py."""

import asyncio
import sys

import redis
import redis.asyncio

url = sys.argv[1]
r = redis.Redis.from_url(url)
assert r.ping()
assert r.execute_command("CL.THROTTLE", "a", 4, 1, 3600) == [0, 5, 4, -1, 3600]

# The default pipeline is a MULTI.
for key, pipe in ("b", r.pipeline()), ("c", r.pipeline(transaction=False)):
    for _ in range(3):
        pipe.execute_command("CL.TAKE", key, "sliding-log", 2, "1h")
    assert [reply[:3] for reply in pipe.execute()] == [[0, 2, 1], [0, 2, 0], [1, 2, 0]]

# A Script tries EVALSHA, and loads itself on NOSCRIPT.
script = r.register_script("return redis.call('CL.THROTTLE', KEYS[1], 0, 1, ARGV[1])[1]")
assert [script(keys=["d"], args=[3600]) for _ in range(2)] == [0, 1]

try:
    r.execute_command("CL.THROTTLE", "a", 4, 0, 3600)
    raise AssertionError("a count of 0 was accepted")
except redis.ResponseError:
    pass

# Each of these has a parser of its own in the client.
assert sorted(r.scan_iter()) == [b"a", b"b", b"c", b"d"]
assert r.info()["db0"]["keys"] == 4
assert r.config_get("databases") == {"databases": "1"}
assert r.client_info()["id"] == r.client_id()
assert str(r.client_id()) in [client["id"] for client in r.client_list()]
assert r.command()["cl.throttle"]["first_key_pos"] == 1
assert r.time()[0] > 0


async def with_asyncio():
    client = redis.asyncio.Redis.from_url(url)
    assert await client.delete("a", "b", "c", "d") == 4
    await client.connection_pool.disconnect()


asyncio.run(with_asyncio())
print("passed")
