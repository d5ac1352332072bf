"""From an href to the URL that it names, and which spellings count as one page."""

import re
from collections import defaultdict
from collections.abc import Iterable

from xxhash import xxh3_128_digest

from core import urls

MAX_REMEMBERED = 64 * 2**20  # Roughly in bytes.

_ROOTED = ("/", "http://", "https://")
_TRACKING = re.compile(
    r"(?:utm_[^=]*|gclid|gclsrc|dclid|gbraid|wbraid|gad_source|gad_campaignid|srsltid|fbclid"
    r"|msclkid|yclid|ttclid|twclid|igshid|li_fat_id|mc_cid|mc_eid|mkt_tok|_ga|_gl|_hsenc|_hsmi"
    r"|jsessionid|phpsessid|aspsessionid[a-z]*|oscsid|zenid|cfid|cftoken)(?:=|\Z)"
    # These names can also choose a page, but not with such a value.
    r"|(?:sid|sessid|session_?id)=(?=[0-9]*[a-z])[0-9a-z]{26,}\Z",
    re.IGNORECASE,
)
_SESSION_IN_PATH = re.compile(r";(?:jsessionid|phpsessid)=[^/;]*|/\(S\([0-9a-z]{24}\)\)", re.I)


def resolve(base: str, href: str) -> str | None:
    """The normal form of the URL that a browser would open, if it is one that we can fetch."""
    try:
        return urls.normalize(urls.whatwg(href, base.encode()).partition("#")[0])
    except urls.InvalidUrl:
        return None


def without_tracking(url: str) -> str:
    """Less what only follows a visitor around: tracking parameters and session ids."""
    address, mark, query = url.partition("?")
    if ";" in address or "(" in address:
        address = _SESSION_IN_PATH.sub("", address)
    if not query:
        return address + mark
    query = "&".join(pair for pair in query.split("&") if not _TRACKING.match(pair))
    return f"{address}?{query}" if query else address


def key_of(url: str) -> bytes:
    """Equal for all spellings of a page: by scheme, `www.`, a trailing slash and tracking."""
    address, _, query = without_tracking(url).partition("://")[2].partition("?")
    return xxh3_128_digest(f"{address.removeprefix('www.').removesuffix('/')}?{query}".encode())


class Resolver:
    """Turns hrefs into URLs. It remembers, since a site's pages repeat each other's links."""

    def __init__(self) -> None:
        # For each origin, the hrefs that mean the same on all of its pages.
        self.known: dict[str, dict[str, str]] = defaultdict(dict)
        self.size = 0

    def links(self, base: str, hrefs: Iterable[str]) -> list[str]:
        if self.size > MAX_REMEMBERED:
            self.known.clear()
            self.size = 0
        known, encoded = self.known[urls.origin_of(base)], base.encode()
        return [
            link for href in hrefs if (link := known.get(href) or self._new(known, encoded, href))
        ]

    def _new(self, known: dict[str, str], base: bytes, href: str) -> str | None:
        try:
            absolute = urls.whatwg(href, base).partition("#")[0]
            if not (link := known.get(absolute)):
                url = without_tracking(urls.normalize(absolute))
                link = known[absolute] = absolute if url == absolute else url
                self.size += 300 + len(absolute)
        except urls.InvalidUrl:
            return None
        if href.startswith(_ROOTED) and href != absolute:
            known[href] = link
            self.size += 100 + len(href)
        return link
