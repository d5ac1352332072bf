"""Fetches what a page asks for: its scripts, styles and data."""

import asyncio
from base64 import b64decode, b64encode
from typing import NamedTuple
from urllib.parse import urlsplit

from fetching.fetcher import BUSY, MAX_PAGE_BYTES, Fetcher, FetchFailed, Reply
from fetching.links import resolve
from fetching.rendering.devtools import Message

MAX_TRIES = 3
MAX_SENT_BYTES = 2**20
MAX_KEPT_BYTES = 64 * 2**20
KEPT_KINDS = ("Script", "Stylesheet")
# "Other" has the scripts of workers. Images, fonts, video, frames and beacons add no text.
KINDS = (*KEPT_KINDS, "XHR", "Fetch", "Preflight", "Other")
METHODS = ("GET", "HEAD", "POST", "OPTIONS")

_OF_THE_CONNECTION = {"connection", "content-length", "keep-alive", "transfer-encoding", "upgrade"}
_NOT_SENT = _OF_THE_CONNECTION | {"accept-encoding", "host", "user-agent"}
_NOT_PASSED_ON = _OF_THE_CONNECTION | {
    "content-disposition",
    "content-encoding",
    "cross-origin-opener-policy",  # It would cost a new process for each page.
}
_ABOUT_CACHING = {"age", "cache-control", "date", "expires", "pragma"}


class Resource(NamedTuple):
    """An answer as the DevTools protocol takes it: the headers and the body are in base64."""

    status: int
    headers: str
    body: str

    @classmethod
    def of(cls, reply: Reply, body: bytes, *, lasting: bool = False) -> "Resource":
        left_out = _NOT_PASSED_ON | _ABOUT_CACHING if lasting else _NOT_PASSED_ON
        lines = [
            b"%s: %s" % (name, value)
            for name, value in reply.response.raw_headers
            if name.decode("latin-1").lower() not in left_out
        ]
        if lasting:
            lines.append(b"Cache-Control: max-age=3600")
        return cls(reply.status, b64encode(b"\0".join(lines)).decode(), b64encode(body).decode())


def is_wanted(kind: str, request: Message) -> bool:
    headers = request["headers"]
    return (
        kind in KINDS
        and request["method"] in METHODS
        and request["url"].startswith(("http://", "https://"))
        and "Service-Worker" not in headers  # It would outlive its page, and answer for the next.
        and not headers.get("Accept", "").startswith("image/")  # The site's icon.
    )


class Resources:
    """A site's pages share their scripts and styles, so each is fetched once, as Google does it."""

    def __init__(self, fetcher: Fetcher) -> None:
        self.fetcher = fetcher
        self._kept: dict[str, Resource] = {}
        self._kept_bytes = 0
        self._loading: dict[str, asyncio.Event] = {}

    async def get(self, kind: str, request: Message) -> Resource:
        """Raises what the fetcher raises."""
        if kind not in KEPT_KINDS or request["method"] != "GET":
            return await self._fetch(request, keep=False)
        # A server may allow each origin by name.
        key = f"{request['headers'].get('Origin', '')} {request['url']}"
        if loading := self._loading.get(key):
            await loading.wait()
        if resource := self._kept.get(key):
            return resource
        loaded = self._loading[key] = asyncio.Event()
        try:
            resource = await self._fetch(request, keep=True)
        finally:
            self._loading.pop(key, None)
            loaded.set()
        if resource.status == 200:
            self._keep(key, resource)
        return resource

    def _keep(self, key: str, resource: Resource) -> None:
        if self._kept_bytes > MAX_KEPT_BYTES:
            self._kept, self._kept_bytes = {}, 0
        self._kept[key] = resource
        self._kept_bytes += len(key) + len(resource.headers) + len(resource.body)

    async def _fetch(self, request: Message, *, keep: bool) -> Resource:
        url, sent = _address(request["url"]), _body(request)
        headers = {n: v for n, v in request["headers"].items() if n.lower() not in _NOT_SENT}
        tries = MAX_TRIES if request["method"] == "GET" else 1
        while True:
            tries -= 1
            # The browser follows redirects, so that its rules on origins hold. Each hop comes here.
            async with self.fetcher.open(
                url,
                method=request["method"],
                headers=headers,
                body=sent,
                follow=lambda _: False,
                for_open_page=True,
            ) as reply:
                if reply.status not in BUSY or not tries:
                    body = b"".join([chunk async for chunk in reply.chunks(MAX_PAGE_BYTES)])
                    return Resource.of(reply, body, lasting=keep and reply.status == 200)


def _address(url: str) -> str:
    """Only the origin is put in normal form: an API's queries outgrow the limit on page URLs."""
    parts = urlsplit(url)
    if not (root := resolve(url, f"{parts.scheme}://{parts.netloc}/")):
        raise FetchFailed("its address is not valid")
    if parts.port and parts.port < 1024 and parts.port not in (80, 443):
        raise FetchFailed("its port is not for the web")
    return root + url.split("/", 3)[3]


def _body(request: Message) -> bytes | None:
    body = b"".join(b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
    if len(body) > MAX_SENT_BYTES:
        raise FetchFailed(f"it would send more than {MAX_SENT_BYTES:,} bytes")
    return body or None
