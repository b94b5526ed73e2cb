"""Says hello behind the rate-limiting middleware."""

import os
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from ratelimit import RateLimit


class ThreadingServer(ThreadingMixIn, WSGIServer):
    """A delayed request must not hold up the others."""


def hello(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [b"hello\n"]


if __name__ == "__main__":
    charge_once = os.environ.get("CHARGE_ONCE") == "1"
    app = RateLimit(hello, os.environ["LIMITER_URL"], os.environ["ON_OUTAGE"], charge_once=charge_once)
    make_server("127.0.0.1", int(os.environ["PORT"]), app, ThreadingServer).serve_forever()
