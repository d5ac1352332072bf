"""From an href to the URL that it names, and which spellings count as one page."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from ada_url import join_url
from xxhash import xxh3_128_intdigest

from core import urls

# Longer hrefs are rare, and would let one site fill the cache with gigabytes.
MAX_CACHED_LENGTH = 200

_ROOTED = ("/", "http://", "https://")
_TRACKING = re.compile(
    r"(?:utm_[^=]*|gclid|gclsrc|dclid|gbraid|wbraid|gad_source|gad_campaignid|srsltid|fbclid"
    r"|msclkid|yclid|ttclid|twclid|igshid|li_fat_id|mc_cid|mc_eid|mkt_tok|_ga|_gl|_hsenc|_hsmi)"
    r"(?:=|\Z)",
    re.IGNORECASE,
)


class Link(NamedTuple):
    url: str
    key: int  # Equal for all spellings of one page.


def resolve(base: str, href: str) -> str | None:
    """The normal form of the URL that a browser would open, if it is one that we can fetch."""
    try:
        return urls.normalize(join_url(base, href))
    except ValueError:
        return None


def without_tracking(url: str) -> str:
    address, _, query = url.partition("?")
    if not query:
        return url
    query = "&".join(pair for pair in query.split("&") if not _TRACKING.match(pair))
    return f"{address}?{query}" if query else address


def key_of(url: str) -> int:
    """Ignores the scheme, `www.`, a trailing slash and tracking parameters."""
    address, _, query = without_tracking(url).partition("://")[2].partition("?")
    return xxh3_128_intdigest(f"{address.removeprefix('www.').removesuffix('/')}?{query}".encode())


def links_from(base: str, hrefs: Iterable[str]) -> list[Link]:
    """Each href is resolved against as little of the base as it needs, so pages share the work."""
    root = urls.origin_of(base)
    folder = base[: base.partition("?")[0].rindex("/") + 1]
    found = []
    for href in hrefs:
        if href.startswith(_ROOTED):
            context = root
        else:
            context = base if href < "." or href[0] == "?" or ":" in href else folder
        cached = len(href) + len(context) <= MAX_CACHED_LENGTH
        if link := (_cached_link if cached else _link)(context, href):
            found.append(link)
    return found


def _link(base: str, href: str) -> Link | None:
    url = resolve(base, href)
    return Link(without_tracking(url), key_of(url)) if url else None


_cached_link = lru_cache(2**17)(_link)
