"""Blocking HTTP calls, with the address policy, a size cap and one deadline for the whole call."""

import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from http.client import HTTPException

import certifi
from ada_url import join_url
from urllib3.connection import HTTPConnection
from urllib3.exceptions import HTTPError
from urllib3.util import Url, parse_url

from core.db import sql
from core.http import addresses

USER_AGENT = "CrawlMe/1.0"
USUAL_HEADERS = {"User-Agent": USER_AGENT, "Connection": "close"}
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


@dataclass(frozen=True)
class Recorded:
    """A request and what came of it, with any secrets still in them."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes
    result: Reply | CallFailed


_recording: ContextVar[list[Recorded] | None] = ContextVar("recording", default=None)


@contextmanager
def recording() -> Iterator[list[Recorded]]:
    """Gathers the calls that this thread makes meanwhile."""
    recorded: list[Recorded] = []
    token = _recording.set(recorded)
    try:
        yield recorded
    finally:
        _recording.reset(token)


def _record(call: Recorded) -> None:
    if (recorded := _recording.get()) is not None:
        recorded.append(call)


@cache
def tls_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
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
    sent_headers = {**USUAL_HEADERS, **(headers or {})}
    while True:
        try:
            reply = _Exchange(deadline, trusted).run(method, url, sent_headers, body, max_bytes)
        except CallFailed as failure:
            _record(Recorded(method, url, sent_headers, body or b"", failure))
            raise
        _record(Recorded(method, url, sent_headers, body or b"", reply))
        if not (redirects and reply.status in REDIRECTS and "Location" in reply.headers):
            return reply
        redirects -= 1
        try:
            url = join_url(url, reply.headers["Location"])
        except ValueError:
            return reply


class _InsideTls(HTTPConnection):
    """For a socket that we have wrapped ourselves. `Host` leaves out the default port."""

    default_port = 443  # type: ignore[misc]


class _Exchange:
    """One request on a connection of its own, so that "not sent" is known for certain.

    There is no pool or session, and so no proxy, `.netrc` or cookie.
    """

    def __init__(self, deadline: float, trusted: bool) -> None:
        self.deadline = deadline
        self.trusted = trusted
        self.connected = False

    def run(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, max_bytes: int
    ) -> Reply:
        try:
            target = parse_url(url)
            with self._connection(target) as connection:
                self.connected = True
                connection.request(method, target.request_uri, body, headers, preload_content=False)
                with connection.getresponse() as response:
                    content = bytearray()
                    for chunk in response.stream(2**16):
                        content += chunk
                        if len(content) > max_bytes:
                            raise ReplyTooLarge(f"the answer is over {max_bytes:,} bytes")
            if time.monotonic() >= self.deadline:
                raise TimeoutError
            return Reply(response.status, response.headers, bytes(content), url)
        except (OSError, HTTPError, HTTPException, ValueError) as error:
            raise self._failure(error) from None

    @contextmanager
    def _connection(self, target: Url) -> Iterator[HTTPConnection]:
        if target.scheme not in ("http", "https") or not target.host:
            raise ValueError("not an http or https address")
        host = target.host.strip("[]")
        kind = _InsideTls if target.scheme == "https" else HTTPConnection
        connection = kind(host, target.port or kind.default_port, timeout=self._seconds_left())
        with self._open(host, connection.port) as opened, _watchdog.over(opened, self.deadline):
            connection.sock = opened  # So that it resolves no name and opens no socket itself.
            try:
                if target.scheme == "https":
                    name = host.removesuffix(".")
                    connection.sock = tls_context().wrap_socket(opened, server_hostname=name)
                yield connection
            finally:
                connection.close()

    def _open(self, host: str, port: int) -> socket.socket:
        *others, last = addresses.resolve(host, trusted=self.trusted)
        for address in others:
            with suppress(OSError):
                return self._connect(address, port, self._seconds_left() / 3)
        return self._connect(last, port, self._seconds_left())

    def _connect(self, address: str, port: int, seconds: float) -> socket.socket:
        if time.monotonic() >= self.deadline:
            raise TimeoutError
        opened = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        try:
            opened.settimeout(seconds)
            opened.connect((address, port))
            opened.settimeout(self._seconds_left())
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError:
            opened.close()
            raise
        return opened

    def _seconds_left(self) -> float:
        return max(0.001, self.deadline - time.monotonic())

    def _failure(self, error: Exception) -> CallFailed:
        if isinstance(error, addresses.PrivateAddress):
            return AddressRefused(str(error))
        if isinstance(error, socket.gaierror) and error.errno == socket.EAI_NONAME:
            return UnknownHost("the host name does not exist")
        late = time.monotonic() >= self.deadline
        if self.connected:
            return NoReply("no answer came in time" if late else "the answer was cut off")
        if isinstance(error, ssl.SSLCertVerificationError):
            cause = error.verify_message.rstrip(".")
            return NotSent(f"the TLS certificate is not valid ({cause})")
        if isinstance(error, ssl.SSLError) and not late:
            return NotSent("the TLS handshake failed")
        return NotSent("the connection timed out" if late else "the connection failed")


class _Watchdog:
    """Socket timeouts restart with every byte, so a trickle needs cutting from outside."""

    TICK_SECONDS = 0.05

    def __init__(self) -> None:
        self.deadlines: dict[socket.socket, float] = {}
        self.lock = threading.Lock()
        self.thread: threading.Thread | None = None

    @contextmanager
    def over(self, opened: socket.socket, deadline: float) -> Iterator[None]:
        with opened.dup() as twin:  # TLS takes over the original.
            with self.lock:
                self.deadlines[twin] = deadline
                if self.thread is None or not self.thread.is_alive():
                    self.thread = threading.Thread(target=self._run, daemon=True, name="watchdog")
                    self.thread.start()
            try:
                yield
            finally:
                with self.lock:
                    del self.deadlines[twin]

    def _run(self) -> None:
        while True:
            time.sleep(self.TICK_SECONDS)
            with self.lock:
                if not self.deadlines:
                    self.thread = None
                    return
                for opened, deadline in self.deadlines.items():
                    if deadline <= time.monotonic():
                        with suppress(OSError):
                            opened.shutdown(socket.SHUT_RDWR)


_watchdog = _Watchdog()
