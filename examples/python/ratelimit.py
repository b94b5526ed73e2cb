"""WSGI middleware that asks throttled about each request."""

import logging
import math
import secrets
import time
from collections.abc import Iterable
from typing import Literal, NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import redis
from redis.backoff import NoBackoff
from redis.exceptions import TryAgainError
from redis.retry import Retry

TIMEOUT_SECONDS = 0.5  # for each attempt
ATTEMPTS = 3
MAX_DELAY = "500ms"  # a request due within this time is delayed, not denied

log = logging.getLogger(__name__)


class Decision(NamedTuple):
    allowed: bool
    # The pause before going ahead or, if denied, before trying again; -1 for never.
    wait_ms: int


def worth_retrying(error: redis.RedisError) -> bool:
    if isinstance(error, redis.AuthenticationError):
        return False
    transient = (redis.ConnectionError, redis.TimeoutError, TryAgainError)
    return isinstance(error, transient) or str(error).startswith(("TRYAGAIN", "UNCERTAIN"))


class RateLimit:
    """Limits each client address, under the server's rule for api:<address>.

    While throttled gives no decision, on_outage="open" lets requests through
    unlimited and "closed" answers 503.

    charge_once sends an ID with each call, so that a retry is never charged
    again. Use it for a quota where one unit matters. It makes every call wait
    for the server's disk, which a call on a per-second limit otherwise does not.
    """

    def __init__(
        self, app: WSGIApplication, url: str, on_outage: Literal["open", "closed"], *, charge_once: bool = False
    ) -> None:
        if on_outage not in ("open", "closed"):
            raise ValueError(f'choose "open" or "closed" for outages, not {on_outage!r}')
        self.app = app
        self.on_outage = on_outage
        self.charge_once = charge_once
        self.client = redis.Redis.from_url(
            url,
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),  # take does the retrying
        )

    def take(self, key: str) -> Decision:
        command = ["CL.TAKE", key, "RESERVE", MAX_DELAY]
        if self.charge_once:
            command += ["ID", secrets.token_hex(16)]  # the same for all attempts
        attempts_left = ATTEMPTS
        while True:
            try:
                reply = self.client.execute_command(*command)
                return Decision(allowed=reply[0] == 0, wait_ms=reply[3])
            except redis.RedisError as error:
                attempts_left -= 1
                if attempts_left == 0 or not worth_retrying(error):
                    raise

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        plain_text = [("Content-Type", "text/plain")]
        try:
            # Behind a proxy, or for signed-in users, use an identity that you have verified.
            decision = self.take("api:" + environ["REMOTE_ADDR"])
        except redis.RedisError as error:
            log.warning("no decision from the rate limiter, failing %s: %s", self.on_outage, error)
            if self.on_outage == "closed":
                start_response("503 Service Unavailable", plain_text)
                return [b"rate limiter unavailable\n"]
            decision = Decision(allowed=True, wait_ms=0)

        if not decision.allowed:
            retry_after = [("Retry-After", str(math.ceil(decision.wait_ms / 1000)))] if decision.wait_ms >= 0 else []
            start_response("429 Too Many Requests", plain_text + retry_after)
            return [b"too many requests\n"]

        time.sleep(decision.wait_ms / 1000)
        waited = [("X-RateLimit-Wait-Ms", str(decision.wait_ms))]
        return self.app(environ, lambda status, headers, exc_info=None: start_response(status, headers + waited, exc_info))
