"""Every sitemap that an address leads to, through robots.txt and indexes.

    for document in read(Walk.of("https://example.com/sitemap.xml")):
        for entry in document.entries():
            ...
        document.problem  # Known once its entries have been read.

A few documents are downloaded ahead into temporary files, so memory does not grow with the site.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Sequence
from concurrent import futures
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, fields
from functools import lru_cache
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from core.db import sql
from core.errors import Refusal
from core.urls import InvalidUrl, normalize, origin_of, with_scheme
from fetching import loop
from fetching.fetcher import Fetcher, FetchFailed, RobotsBusy
from fetching.links import resolve
from fetching.robots import Rules
from fetching.sitemaps.download import Download, Version, download
from fetching.sitemaps.parser import Blanks, Entry, UnreadableSitemap, parse
from fetching.throttle import Postponed

MAX_SITEMAPS = 50_000
MAX_DEPTH = 5
MAX_TOTAL_BYTES = 4 * 2**30
MAX_TOTAL_ENTRIES = 5_000_000
MAX_SITES = 1000
MAX_ROBOTS_BYTES = 4 * 2**20  # Together.
MAX_SECONDS = 3600
MAX_FAILURES_IN_A_ROW = 50
DOWNLOADS_AHEAD = 4
PATIENCE_SECONDS = 60
PULSE_SECONDS = 0.2


class SitemapValidator(NamedTuple):
    """What a whole reading of a sitemap left, so that an unchanged one need not be read again."""

    version: Version = Version()
    children: Sequence[str] = ()


Recall = Callable[[str], SitemapValidator]


@dataclass
class Document:
    url: str
    ancestors: tuple[str, ...] = ()
    problem: str = ""  # A sentence that names the sitemap. Its entries, if any, are not all.
    notes: list[str] = field(default_factory=list)  # Of entries that are not followed.
    children: list[str] = field(default_factory=list)
    pages: int = 0
    download: Download = field(default_factory=lambda: Download(Version()))
    unchanged: bool = False

    def entries(self) -> Iterator[Entry]:
        """Its pages; none if it is unchanged. Read them before asking for the next document."""
        if self.download.file is None:
            return
        blanks = Blanks()
        try:
            for entry in parse(self.download.file, self.download.url, blanks):
                if entry.is_sitemap:
                    self.add_child(entry.url, self.download.url)
                else:
                    self.pages += 1
                    yield entry
        except UnreadableSitemap as error:
            how = "was only read in part" if self.pages or self.children else "could not be read"
            self.problem = f"{self.url} {how}. {error}"
        self.notes += blanks.warnings(self.url)

    def add_child(self, address: str, base: str) -> None:
        if len(self.children) + len(self.notes) >= MAX_SITEMAPS:
            raise UnreadableSitemap(f"It lists over {MAX_SITEMAPS:,} sitemaps.")
        if url := resolve(base, address):
            self.children.append(url)
        else:
            self.notes.append(f"{self.url} lists {address[:200]!r}, which is not a web address.")

    def close(self) -> None:
        if self.download.file:
            self.download.file.close()


def start_url(address: str) -> str:
    """A typed address in normal form. A bare site stands for its robots.txt."""
    try:
        url = normalize(with_scheme(address))
    except InvalidUrl as error:
        raise Refusal(f"That is not the address of a sitemap. {error}", field="url") from None
    return f"{url}robots.txt" if url == f"{origin_of(url)}/" else url


@dataclass
class Walk:
    """How far a reading has come. A later slice of work goes on with `Walk(**walk.stored())`."""

    waiting: deque[Sequence[str]]  # Each sitemap after its ancestors.
    read: list[str] = field(default_factory=list)
    pages: int = 0
    entries: int = 0
    size: int = 0
    seconds: float = 0
    failures: int = 0  # In a row.

    def __post_init__(self) -> None:
        self.waiting = deque(self.waiting)
        # Set it to end the reading once the downloads that have begun are read.
        self.pausing = False

    @classmethod
    def of(cls, url: str, listed: Sequence[str] = ()) -> "Walk":
        """With `listed`, `url` only names an index that has been read already, and lists these."""
        if listed:
            return cls(deque([url, child] for child in listed), [url])
        return cls(deque([[url]]))

    def stored(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return values | {"waiting": list(self.waiting), "read": list(self.read)}

    def count(self, document: Document, seconds: float, robots: dict[str, int]) -> None:
        self.read.append(self.waiting.popleft()[-1])
        self.pages += document.pages
        self.entries += document.pages + len(document.children)
        self.size += document.download.size
        self.seconds += seconds
        self.failures = self.failures + 1 if document.problem else 0
        if self.failures >= MAX_FAILURES_IN_A_ROW:
            raise UnreadableSitemap(f"{self.failures} sitemaps in a row failed. {document.problem}")
        for amount, limit, what in (
            (len(self.read) + len(self.waiting), MAX_SITEMAPS, f"{MAX_SITEMAPS:,} sitemaps"),
            (len(robots), MAX_SITES, f"{MAX_SITES:,} sites"),
            (sum(robots.values()), MAX_ROBOTS_BYTES, "4 MB of robots.txt files"),
            (self.entries, MAX_TOTAL_ENTRIES, f"{MAX_TOTAL_ENTRIES:,} entries"),
            (self.size, MAX_TOTAL_BYTES, f"{MAX_TOTAL_BYTES >> 30} GB of sitemaps"),
            (self.seconds, MAX_SECONDS, f"{MAX_SECONDS // 60} minutes of reading"),
        ):
            if amount > limit:
                raise UnreadableSitemap(f"It leads to over {what}. Take its sitemaps one by one.")


async def follow(
    fetcher: Fetcher, walk: Walk, recall: Recall | None = None
) -> AsyncGenerator[Document, None]:
    """A parent comes before its children. Raises `UnreadableSitemap` at a limit on the whole."""
    ahead: deque[tuple[Document, asyncio.Task[None]]] = deque()
    seen = {*walk.read, *(lineage[-1] for lineage in walk.waiting)}
    since = time.monotonic()

    def download_ahead() -> None:
        while len(ahead) < min(DOWNLOADS_AHEAD, len(walk.waiting)):
            *ancestors, url = walk.waiting[len(ahead)]
            document = Document(url, tuple(ancestors))
            ahead.append((document, asyncio.create_task(_load(fetcher, document, recall))))

    try:
        download_ahead()
        while ahead:
            document, loading = ahead[0]
            await loading
            yield document
            document.close()
            ahead.popleft()
            for child in dict.fromkeys(document.children):
                if child not in seen:
                    seen.add(child)
                    walk.waiting.append((*document.ancestors, document.url, child))
            since, began = time.monotonic(), since
            walk.count(document, since - began, fetcher.known_rules.sizes_read)
            if not walk.pausing:
                download_ahead()
    finally:
        for _, loading in ahead:
            loading.cancel()
        await asyncio.gather(*(loading for _, loading in ahead), return_exceptions=True)
        for document, _ in ahead:
            document.close()


def warnings_of(document: Document) -> list[str]:
    """What its reader should be told, once its entries have been read."""
    lineage = {*document.ancestors, document.url}
    loops = [
        f"{document.url} leads back to {child} in a loop, which was not followed."
        for child in lineage.intersection(document.children)
    ]
    return [*filter(None, [document.problem]), *sorted(loops), *document.notes]


def read(walk: Walk, recall: Recall | None = None) -> Generator[Document | None, None, None]:
    """`follow` for code outside an event loop. Gives None now and then while it waits."""
    ready: SimpleQueue[Document | None] = SimpleQueue()
    handles: futures.Future[tuple[asyncio.AbstractEventLoop, asyncio.Task[None]]] = futures.Future()
    taken = asyncio.Semaphore(0)

    async def produce() -> None:
        async with (
            Fetcher(patience=PATIENCE_SECONDS) as fetcher,
            aclosing(follow(fetcher, walk, recall)) as documents,
        ):
            async for document in documents:
                ready.put(document)
                await taken.acquire()

    async def main() -> None:
        task = asyncio.create_task(produce())
        handles.set_result((asyncio.get_running_loop(), task))
        await task

    # Downloads go on in their own thread while the caller parses and stores.
    with futures.ThreadPoolExecutor(1, "sitemaps") as thread:
        running = thread.submit(loop.run, main())
        running.add_done_callback(lambda _: ready.put(None))
        events, task = handles.result()
        try:
            while not running.done():
                sql.release()
                try:
                    document = ready.get(timeout=PULSE_SECONDS)
                except Empty:
                    document = None
                yield document
                if document:
                    events.call_soon_threadsafe(taken.release)
            running.result()
        finally:
            with suppress(RuntimeError):  # The loop has ended already.
                events.call_soon_threadsafe(task.cancel)


async def _load(fetcher: Fetcher, document: Document, recall: Recall | None) -> None:
    url = document.url
    try:
        if len(document.ancestors) > MAX_DEPTH:
            raise FetchFailed(f"indexes are nested more than {MAX_DEPTH} deep")
        if url == f"{origin_of(url)}/robots.txt" and not document.ancestors:
            for address in (await fetcher.robots(url)).sitemaps:
                document.add_child(address, url)
            document.children = document.children or [f"{origin_of(url)}/sitemap.xml"]
            return
        validator = await loop.in_database(recall, url) if recall else SitemapValidator()
        obey_robots = not await _invited(fetcher, document)
        document.download = await download(fetcher, url, validator.version, obey_robots=obey_robots)
        if document.download.file is None:
            document.unchanged, document.children = True, list(validator.children)
    except (FetchFailed, Postponed) as error:
        document.problem = f"{url} could not be fetched: {error}."


async def _invited(fetcher: Fetcher, document: Document) -> bool:
    """A site that names a sitemap in robots.txt wants it read, whatever its rules for pages say."""
    try:
        rules = await fetcher.robots(document.url)
    except RobotsBusy:
        return False
    return not _named(rules, origin_of(document.url)).isdisjoint(
        [*document.ancestors, document.url]
    )


@lru_cache(8)
def _named(rules: Rules, origin: str) -> set[str | None]:
    return {resolve(origin, address) for address in rules.sitemaps}
