"""Offers a crawl the URLs that its site's sitemaps list. Reading them is free."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, suppress
from itertools import islice

from core.errors import Refusal
from core.urls import InvalidUrl, normalize, origin_of
from crawls.engine.frontier import Frontier
from fetching.fetcher import Fetcher
from fetching.links import Link, key_of, without_tracking
from fetching.sitemaps import reader
from fetching.sitemaps.parser import Entry

SECONDS = 120
ENTRIES_AT_ONCE = 1000
MAX_WARNINGS = 20


async def discover(fetcher: Fetcher, frontier: Frontier, start_page: str) -> list[str]:
    """Return warnings. It stops once the crawl has no room for more."""
    url, pages = f"{origin_of(start_page)}/robots.txt", 0
    warnings: list[str] = []
    try:
        async with (
            asyncio.timeout(SECONDS),
            aclosing(reader.follow(fetcher, reader.Walk.of(url))) as documents,
        ):
            async for document in documents:
                entries = document.entries()
                while group := list(islice(entries, ENTRIES_AT_ONCE)):
                    if not frontier.add_listed(_links(group)):
                        return warnings
                    await asyncio.sleep(0)
                pages += document.pages
                warnings += reader.warnings_of(document)[: MAX_WARNINGS - len(warnings)]
    except TimeoutError:
        return [*warnings, f"The sitemaps were read in part: they took over {SECONDS} seconds."]
    except Refusal as refusal:
        return [*warnings, f"The sitemaps were read in part. {refusal.message}"]
    return warnings if pages or warnings else ["The site's sitemaps list no URLs."]


def _links(entries: list[Entry]) -> Iterator[Link]:
    for entry in entries:
        with suppress(InvalidUrl):
            url = normalize(entry.url)
            yield Link(without_tracking(url), key_of(url))
