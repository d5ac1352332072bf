"""Offers a crawl the URLs that its site's sitemaps list. Reading them is free."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, suppress
from itertools import islice

from core.errors import Refusal
from core.urls import InvalidUrl, normalize
from crawls.engine.frontier import Frontier
from fetching.fetcher import Fetcher
from fetching.links import without_tracking
from fetching.sitemaps import reader
from fetching.sitemaps.parser import Entry

SECONDS = 120
ENTRIES_AT_ONCE = 1000
MAX_WARNINGS = 20


async def discover(
    fetcher: Fetcher, frontier: Frontier, walk: reader.Walk, earlier: list[str]
) -> list[str]:
    """Return all warnings so far. Sitemaps are left waiting only if the walk was paused."""
    warnings = list(earlier)
    try:
        async with (
            asyncio.timeout(SECONDS - walk.seconds),
            aclosing(reader.follow(fetcher, walk)) as documents,
        ):
            async for document in documents:
                if not await _offer(document, frontier):
                    break
                warnings += reader.warnings_of(document)[: MAX_WARNINGS - len(warnings)]
            else:
                found_nothing = not (walk.pages or walk.waiting or warnings)
                return ["The site's sitemaps list no URLs."] if found_nothing else warnings
    except TimeoutError:
        warnings.append(f"The sitemaps were read in part: they took over {SECONDS} seconds.")
    except Refusal as refusal:
        warnings.append(f"The sitemaps were read in part. {refusal.message}")
    walk.waiting.clear()
    return warnings


async def _offer(document: reader.Document, frontier: Frontier) -> bool:
    """Whether the crawl has room for more."""
    entries = document.entries()
    while group := list(islice(entries, ENTRIES_AT_ONCE)):
        if not frontier.add_listed(_urls(group)):
            return False
        await asyncio.sleep(0)
    return True


def _urls(entries: list[Entry]) -> Iterator[str]:
    for entry in entries:
        with suppress(InvalidUrl):
            yield without_tracking(normalize(entry.url))
