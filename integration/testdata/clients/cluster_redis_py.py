"""Sends each line of standard input as a command, through redis-py's cluster client.

argv[1] is the port of one node. It prints one line for each reply or error.
"""

import sys

from redis import RedisCluster
from redis.exceptions import RedisClusterException, RedisError

client = RedisCluster(host="127.0.0.1", port=int(sys.argv[1]))
for line in sys.stdin:
    try:
        print(*client.execute_command(*line.split()), flush=True)
    except (RedisError, RedisClusterException) as error:
        print(repr(error), flush=True)
