"""Blocking HTTP calls, with the address policy, a size cap and one deadline for the whole call."""

import socket
import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import requests
from ada_url import join_url
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection
from urllib3.exceptions import HTTPError

from core import addresses, sql

USER_AGENT = "CrawlMe/1.0"
REDIRECTS = (301, 302, 303, 307, 308)


class CallFailed(Exception):
    """Its message never quotes the URL, which may hold a key."""


class NotSent(CallFailed):
    """The other side has not seen the request."""


class AddressRefused(NotSent):
    """The address policy forbids the host."""


class UnknownHost(NotSent):
    """DNS says that the name does not exist."""


class NoReply(CallFailed):
    """The request may have arrived, but no whole answer came back."""


class ReplyTooLarge(NoReply):
    pass


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]  # Looked up in any letter case.
    body: bytes
    url: str


@cache
def tls_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(requests.certs.where())  # type: ignore[attr-defined]
    return context


def call(
    method: str,
    url: str,
    *,
    seconds: float,
    trusted: bool = False,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    max_bytes: int = 16 * 2**20,
    redirects: int = 0,
) -> Reply:
    """Only an endpoint that the operator configured is `trusted`.

    Each redirect repeats the request, headers included; one past the limit is the reply.
    """
    sql.release()
    deadline = time.monotonic() + seconds
    request = requests.Request(
        method, url, {"User-Agent": USER_AGENT, **(headers or {})}, data=body
    )
    while True:
        reply = _Exchange(deadline, trusted).run(request, max_bytes)
        if not (redirects and reply.status in REDIRECTS and "Location" in reply.headers):
            return reply
        redirects -= 1
        try:
            request.url = join_url(reply.url, reply.headers["Location"])
        except ValueError:
            return reply


class _Exchange(HTTPAdapter):
    """One request on a connection of its own, so that "not sent" is known for certain.

    No `requests.Session` is involved, and so no proxy, `.netrc` or cookie.
    """

    def __init__(self, deadline: float, trusted: bool) -> None:
        super().__init__()
        self.deadline = deadline
        self.trusted = trusted
        self.socket: socket.socket | None = None
        self.connected = False
        self.connect_error: OSError | None = None

    def run(self, request: requests.Request, max_bytes: int) -> Reply:
        # Socket timeouts restart with every byte, so a trickle needs cutting from outside.
        watchdog = threading.Timer(self._seconds_left(), self._cut)
        watchdog.daemon = True
        watchdog.start()
        try:
            with self.send(
                request.prepare(), stream=True, timeout=self._seconds_left()
            ) as response:
                content = bytearray()
                for chunk in response.iter_content(2**16):
                    content += chunk
                    if len(content) > max_bytes:
                        raise ReplyTooLarge(f"the answer is over {max_bytes:,} bytes")
            if time.monotonic() >= self.deadline:
                raise TimeoutError
            return Reply(response.status_code, response.headers, bytes(content), response.url)
        except (OSError, HTTPError, ValueError) as error:
            raise self._failure(error) from None
        finally:
            watchdog.cancel()
            if self.socket:
                self.socket.close()

    def get_connection_with_tls_context(self, request: Any, *_: Any, **__: Any) -> Any:
        target, _options = self.build_connection_pool_key_attributes(request, True)
        pool: HTTPConnectionPool
        if target["scheme"] == "https":
            pool = HTTPSConnectionPool(target["host"], target["port"], ssl_context=tls_context())
        elif target["scheme"] == "http":
            pool = HTTPConnectionPool(target["host"], target["port"])
        else:
            raise ValueError("not an http or https address")
        exchange = self

        class Connection(pool.ConnectionCls):  # type: ignore[name-defined,misc]
            def _new_conn(self) -> socket.socket:
                return exchange._open(self)

            def connect(self) -> None:
                super().connect()
                exchange.connected = True

        pool.ConnectionCls = Connection
        return pool

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The shared TLS context verifies; requests would load the CA bundle again each call."""

    def _open(self, connection: HTTPConnection) -> socket.socket:
        try:
            *others, last = addresses.resolve(connection.host, trusted=self.trusted)
            for address in others:
                with suppress(OSError):
                    return self._connect(address, connection.port, self._seconds_left() / 3)
            return self._connect(last, connection.port, self._seconds_left())
        except OSError as error:
            self.connect_error = error
            raise

    def _connect(self, address: str, port: int, seconds: float) -> socket.socket:
        if time.monotonic() >= self.deadline:
            raise TimeoutError
        opened = socket.create_connection((address, port), seconds)
        opened.settimeout(self._seconds_left())
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = opened.dup()  # TLS takes over the original.
        return opened

    def _cut(self) -> None:
        if self.socket:
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_RDWR)

    def _seconds_left(self) -> float:
        return max(0.001, self.deadline - time.monotonic())

    def _failure(self, error: Exception) -> CallFailed:
        cause = self.connect_error
        if isinstance(cause, addresses.PrivateAddress):
            return AddressRefused(str(cause))
        if isinstance(cause, socket.gaierror) and cause.errno == socket.EAI_NONAME:
            return UnknownHost("the host name does not exist")
        late = time.monotonic() >= self.deadline
        if self.connected:
            return NoReply("no answer came in time" if late else "the answer was cut off")
        if isinstance(error, requests.exceptions.SSLError) and not late:
            return NotSent("the TLS certificate or handshake is not valid")
        return NotSent("the connection timed out" if late else "the connection failed")
