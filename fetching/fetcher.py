"""The polite fetcher: the address policy, blocks, robots.txt and limits hold on every hop.

    async def check(url):
        async with Fetcher() as fetcher:
            reply = await fetcher.page(url)

    fetching.loop.run(check(url))

It never repeats a request. After a 429 or 503 the host cools down, so a caller may just ask again.
"""

import asyncio
import socket
import string
import time
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import quote

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.http import HttpProcessingError
from yarl import URL

from accounts.access import blocked_hosts
from core.http import addresses
from core.http.headers import content_type, retry_after
from core.http.outbound import REDIRECTS, USER_AGENT, tls_context
from core.urls import host_of, origin_of
from fetching.links import resolve
from fetching.loop import in_database
from fetching.robots import KnownRules, Rules
from fetching.throttle import LONGEST_ASKED_COOLDOWN_SECONDS, HostThrottle, Postponed, Throttles

PAGE_SECONDS = 30.0
MAX_PAGE_BYTES = 10 * 2**20
MAX_ROBOTS_BYTES = 512 * 2**10
MAX_REDIRECTS = 10
BUSY = (429, 503)
HTML_TYPES = ("text/html", "application/xhtml+xml", "")


class FetchFailed(Exception):
    """Its message completes "The page failed because …"."""


class Disallowed(FetchFailed):
    def __init__(self, url: str) -> None:
        super().__init__("robots.txt forbids it")
        self.url = url


class RobotsBusy(FetchFailed):
    """robots.txt answered 429 or 503: worth another try."""


class RedirectLoop(FetchFailed):
    pass


class TooLarge(FetchFailed):
    pass


@dataclass(slots=True)
class Reply:
    """`location` is set on a redirect that was not followed; `body`, by `Fetcher.page`."""

    url: str
    status: int
    media_type: str
    charset: str | None
    location: str | None
    response: aiohttp.ClientResponse
    body: bytes | None = None
    needs_cookies: bool = False  # Its redirects go in a circle for a robot that keeps none.

    @property
    def headers(self) -> Mapping[str, str]:
        return self.response.headers

    def all_headers(self, name: str) -> list[str]:
        return self.response.headers.getall(name, [])

    async def chunks(self, max_bytes: int) -> AsyncIterator[bytes]:
        """The body without its Content-Encoding, which is also what `max_bytes` counts."""
        left = max_bytes
        while chunk := await self.response.content.readany():
            yield chunk[:left]
            if (left := left - len(chunk)) < 0:
                raise TooLarge(f"it is larger than {max_bytes:,} bytes")


class _Trail:
    """The redirects that one request has followed, and the cookies that they set."""

    def __init__(self) -> None:
        self.urls: list[str] = []
        self.cookies: aiohttp.CookieJar | None = None

    def add(self, reply: Reply) -> None:
        self.urls.append(reply.url)
        if lines := reply.all_headers("Set-Cookie"):
            if self.cookies is None:
                self.cookies = aiohttp.CookieJar()
            self.cookies.update_cookies_from_headers(lines, _target(reply.url))

    def with_cookies(self, url: str, headers: Mapping[str, str] | None) -> Mapping[str, str] | None:
        if self.cookies is None or not (due := self.cookies.filter_cookies(_target(url))):
            return headers
        pairs = (f"{name}={cookie.coded_value}" for name, cookie in due.items())
        return {**(headers or {}), "Cookie": "; ".join(filter(str.isprintable, pairs))}


class Fetcher:
    """Make one inside the event loop, for one slice of work, and share it between tasks.

    A request raises `Postponed` if its host must be left alone for over `patience` seconds.
    `robots_files` holds the text of each origin's robots.txt, for a caller that keeps them.
    `permit` is awaited just before each request, and may raise `Postponed` too.
    """

    def __init__(
        self,
        *,
        patience: float = 10,
        robots_files: dict[str, str] | None = None,
        permit: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.throttles = Throttles(patience)
        self.permit = permit
        self.known_rules = KnownRules({} if robots_files is None else robots_files)
        self._loading: dict[str, asyncio.Task[Rules]] = {}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, keepalive_timeout=3, resolver=_Resolver(), ssl=tls_context()
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": USER_AGENT, "Accept": "text/html,*/*;q=0.8"},
            timeout=aiohttp.ClientTimeout(),
            # Real sites send Content-Security-Policy and Link headers above the default 8 KB.
            max_field_size=2**16,
        )

    async def __aenter__(self) -> "Fetcher":
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._loading.values():
            task.cancel()
        await asyncio.gather(*self._loading.values(), return_exceptions=True)
        await self._session.close()
        await self.throttles.give_back()

    async def page(
        self,
        url: str,
        *,
        follow: Callable[[str], bool] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Only HTML with a 2xx status has its body downloaded."""
        async with self.open(url, follow=follow, headers=headers) as reply:
            if 200 <= reply.status < 300 and reply.media_type in HTML_TYPES:
                reply.body = b"".join([chunk async for chunk in reply.chunks(MAX_PAGE_BYTES)])
            return reply

    @asynccontextmanager
    async def open(
        self,
        url: str,
        *,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        seconds: float | None = None,
        follow: Callable[[str], bool] | None = None,
        obey_robots: bool = True,
        for_open_page: bool = False,
    ) -> AsyncIterator[Reply]:
        """Request a URL in normal form. `seconds` covers every hop and the block, but no waiting.

        `follow` decides on each redirect's target. Any status is a reply; no reply is FetchFailed.
        A request `for_open_page` is part of a page that is being rendered, and needs no `permit`.
        Cookies that a redirect sets last until the reply.
        """
        seconds = left = seconds or PAGE_SECONDS
        trail = _Trail()
        for _ in range(MAX_REDIRECTS + 1):
            try:
                throttle = await self._pass_throttle(url, obey_robots, for_open_page)
            except Postponed as postponed:
                raise Postponed(postponed.until, url, bool(trail.urls)) from None
            try:
                started = time.monotonic()
                async with (
                    asyncio.timeout(left),
                    self._session.request(
                        method,
                        _target(url),
                        headers=trail.with_cookies(url, headers),
                        data=body,
                        allow_redirects=False,
                    ) as response,
                ):
                    if response.status in BUSY:
                        throttle.cool_down(
                            retry_after(response.headers, LONGEST_ASKED_COOLDOWN_SECONDS)
                        )
                    else:
                        throttle.recover()
                    reply = _reply(url, response)
                    again = reply.location == url and not for_open_page
                    if not reply.location or (follow and not again and not follow(reply.location)):
                        reply.needs_cookies = trail.cookies is not None and url in trail.urls
                        yield reply
                        return
                    trail.add(reply)
                url, left = reply.location, left - (time.monotonic() - started)
            except TimeoutError:
                raise FetchFailed(f"it did not load within {seconds:g} seconds") from None
            except (aiohttp.ClientError, HttpProcessingError) as error:
                raise FetchFailed(_cause(error)) from None
            finally:
                throttle.leave()
        raise RedirectLoop(f"it redirects in a loop, or more than {MAX_REDIRECTS} times")

    async def _pass_throttle(
        self, url: str, obey_robots: bool, for_open_page: bool
    ) -> HostThrottle:
        if (blocked := blocked_hosts.at_hand()) is None:
            blocked = await in_database(blocked_hosts.current)
        if blocked.reason(url):
            raise FetchFailed("this service has blocked its host")
        rules = await self.robots(url, for_open_page) if obey_robots else None
        if rules and not rules.allows_us(url):
            raise Disallowed(url)
        host = host_of(url)
        if _is_private_literal(host):
            raise FetchFailed(f"{host} is not a public address")
        throttle = self.throttles[host.removesuffix(".")]
        if rules:
            throttle.keep_delay(rules.crawl_delay)
        await throttle.enter(for_open_page)
        try:
            if self.permit and not for_open_page:
                await self.permit()
        except BaseException:
            throttle.leave()
            raise
        return throttle

    async def robots(self, url: str, for_open_page: bool = False) -> Rules:
        """The rules of the URL's origin; their `sitemaps` are the ones that the file names."""
        origin = origin_of(url)
        if rules := self.known_rules.of(origin):
            return rules
        if origin not in self._loading:
            task = self._loading[origin] = asyncio.create_task(
                self._load_robots(origin, for_open_page)
            )
            task.add_done_callback(lambda _: self._loading.pop(origin))
        return await asyncio.shield(self._loading[origin])

    def known_to_forbid(self, url: str) -> bool:
        rules = self.known_rules.of(origin_of(url))
        return rules is not None and not rules.allows_us(url)

    async def _load_robots(self, origin: str, for_open_page: bool) -> Rules:
        """As RFC 9309 has it: a missing file allows everything, and a failing server, nothing."""
        body = b""
        try:
            async with self.open(
                f"{origin}/robots.txt", obey_robots=False, for_open_page=for_open_page
            ) as reply:
                if reply.status >= 500 or reply.status in BUSY:
                    failure = RobotsBusy if reply.status in BUSY else FetchFailed
                    raise failure(f"the site's robots.txt answered HTTP {reply.status}")
                if 200 <= reply.status < 300:
                    async for chunk in reply.chunks(MAX_ROBOTS_BYTES):
                        body += chunk
        except TooLarge:
            body = body.rpartition(b"\n")[0]
        except RedirectLoop:
            pass
        codec = "utf-16" if body.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"
        return self.known_rules.add(origin, body.decode(codec, "replace").replace("\0", ""))


class _Resolver(AbstractResolver):
    """aiohttp connects to the addresses that this returns, and never looks the name up again."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for address in await asyncio.to_thread(addresses.resolve, host)
        ]

    async def close(self) -> None:
        pass


@lru_cache(1024)
def _is_private_literal(host: str) -> bool:
    """aiohttp hands an IP address to no resolver."""
    try:
        return not addresses.is_public(str(ip_address(host.strip("[]"))))
    except ValueError:
        return False


def _target(url: str) -> URL:
    try:
        return URL(url, encoded=True)
    except ValueError:
        raise FetchFailed("its address is not valid") from None


def _reply(url: str, response: aiohttp.ClientResponse) -> Reply:
    location = None
    if response.status in REDIRECTS:
        # aiohttp keeps bytes that are not UTF-8 as surrogates; a browser sends them on as they are.
        target = response.headers.get("Location", "").encode(errors="surrogateescape")
        location = resolve(url, quote(target, safe=string.punctuation + " ")) if target else None
        if not location:
            raise FetchFailed("it redirects to something that is not a web address")
    media_type, charset = content_type(response.headers.get("Content-Type", ""))
    return Reply(url, response.status, media_type, charset, location, response)


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientSSLError):
        return "its TLS certificate or handshake is not valid"
    if isinstance(error, aiohttp.ClientConnectorError):
        if isinstance(error.os_error, addresses.PrivateAddress):
            return str(error.os_error)
        if isinstance(error.os_error, socket.gaierror):
            return "its host name was not found"
        return "the connection failed"
    return "the answer was cut off or malformed"
