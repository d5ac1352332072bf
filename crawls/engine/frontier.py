"""Choosing: which URLs a crawl keeps, which it opens, and in what order. No I/O happens here.

Pages open breadth first. A page's links are taken up only once every shallower page has ended, so
a URL's depth is its shortest distance from the start, however fetches interleave.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from core.db import packing
from crawls.engine import scope
from crawls.engine.visits import Entry, Page
from crawls.models import BILLED, NOT_LOADED, Crawl, Outcome, Plan, StopReason
from fetching.links import Link, key_of

# Roughly in bytes. Past it, the crawl waits for the slow page that holds the others back.
MAX_HELD_BACK = 32 * 2**20


class Row(NamedTuple):
    number: int
    url: str
    depth: int
    parent: int | None
    plan: int
    kept: bool


@dataclass
class Changes:
    """What the next checkpoint stores."""

    rows: list[Row] = field(default_factory=list)
    pages: list[Page] = field(default_factory=list)
    weight: int = 0


class Frontier:
    """Keeps the counters of its `crawl` in step with `changes`."""

    def __init__(self, crawl: Crawl, stored: Iterable[tuple[Row, bool]]) -> None:
        """`stored` pairs each found URL, in order, with whether it has been visited."""
        self.crawl = crawl
        self.included = scope.matcher(crawl.include_patterns, when_empty=True)
        self.excluded = scope.matcher(crawl.exclude_patterns, when_empty=False)
        self.followed = scope.matcher(crawl.follow_patterns, when_empty=False)
        self.forbidden: Callable[[str], bool] = lambda url: False
        self.numbers: dict[bytes, int] = {}
        self.queue: list[Entry] = []
        self.unsettled_at: Counter[int] = Counter()
        self.held_back: dict[int, list[Page]] = defaultdict(list)
        self.held_weight = 0
        self.taken = 0  # Being fetched, or held back.
        self.changes = Changes()
        for row, visited in stored:
            self.numbers[key_of(row.url)] = row.number
            if row.plan == Plan.OPEN and not visited:
                self._enqueue(row)
        self._settle_on(crawl.notes.get("start_page") or self.queue[0].url)

    def _settle_on(self, start_page: str) -> None:
        self.site = scope.Site(start_page)
        self.numbers[key_of(start_page)] = 0

    @property
    def full(self) -> bool:
        return self.crawl.items_found >= self.crawl.max_items

    @property
    def wanted(self) -> int:
        """How many of the waiting pages the crawl's limits still let it open."""
        crawl = self.crawl
        if self.full and not crawl.output_format:
            return 0
        while self.full and self.queue and not self.queue[0].kept:
            self._forget(heapq.heappop(self.queue))
            crawl.notes["left_some"] = True
        return min(len(self.queue), crawl.max_pages - crawl.pages_fetched - self.taken)

    def take(self) -> Entry | None:
        if not self.wanted:
            return None
        if self.held_weight > MAX_HELD_BACK and self.queue[0].depth > min(self.unsettled_at):
            return None
        self.taken += 1
        return heapq.heappop(self.queue)

    def put_back(self, entry: Entry) -> None:
        self.taken -= 1
        heapq.heappush(self.queue, entry)

    def report(self, page: Page) -> None:
        self.held_back[page.entry.depth].append(page)
        self.held_weight += _weight(page)
        while self.held_back and min(self.held_back) == min(self.unsettled_at):
            self._settle_shallowest()

    def settle_all(self) -> None:
        """For a crawl that is ending: what it held back waits for pages that will never open."""
        while self.held_back:
            self._settle_shallowest()

    def take_changes(self) -> Changes:
        self.crawl.pages_waiting = self.wanted + self.taken
        changes, self.changes = self.changes, Changes()
        return changes

    def stop_reason(self) -> str:
        """For a crawl that wants no more pages: the limit that cut it short, if one did."""
        notes = self.crawl.notes
        cut_short = self.queue or notes.get("left_some")
        return str(notes.get("limit", StopReason.MAX_PAGES)) if cut_short else ""

    def add(self, links: Iterable[tuple[str, bytes]], parent: Entry) -> set[int]:
        """Offer the crawl the links of a page. Return the numbers of those that are part of it."""
        crawl, numbers, stored = self.crawl, self.numbers, self.crawl.links_stored
        targets = [
            number
            for url, key in links
            if (number := numbers[key] if key in numbers else self._admit(url, key, parent))
            is not None
        ]
        crawl.duplicates_removed += len(targets) - (crawl.links_stored - stored)
        return set(targets)

    def add_listed(self, links: Iterable[Link]) -> bool:
        """Offer a sitemap's URLs, as one step from the start. Whether there is room for more."""
        start = Entry(0, self.crawl.notes["start_page"], 0, False)
        for url, key in links:
            if key not in self.numbers:
                self._admit(url, key, start, linked=False)
        return not (self.crawl.notes.get("left_some") and (self.full or self.crawl.output_format))

    def _settle_shallowest(self) -> None:
        crawl = self.crawl
        for page in self.held_back.pop(min(self.held_back)):
            self.held_weight -= _weight(page)
            self.taken -= 1
            self._forget(page.entry)
            crawl.pages_fetched += page.outcome != Outcome.DISALLOWED
            crawl.pages_failed += page.outcome in NOT_LOADED
            crawl.pages_billed += page.outcome in BILLED
            crawl.pages_rendered += page.rendered
            if page.entry.number == 0:
                self._start_from(page)
            if page.entry.depth < crawl.depth:
                page.targets = packing.pack_numbers(self.add(page.links, page.entry))
            page.links = []
            self.changes.pages.append(page)
            self.changes.weight += _weight(page)

    def _start_from(self, page: Page) -> None:
        self.crawl.notes["start_page"] = page.final_url
        self._settle_on(page.final_url)
        if page.outcome == Outcome.UNRENDERED:  # Its sitemaps may still list the site.
            self.crawl.notes["start_unrendered"] = page.problem
        elif page.outcome != Outcome.LOADED or page.blank:
            self.crawl.notes["start_problem"] = page.problem or "its page is blank"

    def _admit(self, url: str, key: bytes, parent: Entry, linked: bool = True) -> int | None:
        crawl, depth = self.crawl, parent.depth + 1
        if not self.site.holds(url) or self.excluded(url):
            return None
        kept = bool(self.included(url))
        if not (kept or self.followed(url)):
            return None
        if depth > scope.TRAP_DEPTH and scope.is_trap(url, parent.url):
            return None
        plan = self._plan(url, depth, kept)
        if not kept and plan != Plan.OPEN:
            return None
        # With contents, a URL is kept only if there is a fetch left for it.
        needs_fetch = plan == Plan.OPEN and (crawl.output_format or not kept)
        if self.full or (needs_fetch and self._pages_planned() >= crawl.max_pages):
            crawl.notes["left_some"] = True
            return None
        row = Row(
            crawl.links_stored, url, depth, parent.number if linked else None, plan.value, kept
        )
        self.numbers[key] = row.number
        self.changes.rows.append(row)
        self.changes.weight += len(url)
        crawl.links_stored += 1
        crawl.items_found += kept
        if plan == Plan.OPEN:
            self._enqueue(row)
        if self.full:
            pages = self._pages_planned() if crawl.output_format else crawl.pages_fetched
            both = pages >= crawl.max_pages
            crawl.notes["limit"] = StopReason.MAX_PAGES if both else StopReason.MAX_ITEMS
        return row.number

    def _plan(self, url: str, depth: int, kept: bool) -> Plan:
        if scope.is_file(url):
            return Plan.FILE
        if self.forbidden(url):
            return Plan.DISALLOWED
        if depth >= self.crawl.depth and not (kept and self.crawl.output_format):
            return Plan.TOO_DEEP
        return Plan.OPEN

    def _pages_planned(self) -> int:
        return self.crawl.pages_fetched + self.taken + len(self.queue)

    def _enqueue(self, row: Row) -> None:
        heapq.heappush(self.queue, Entry(row.number, row.url, row.depth, row.kept))
        self.unsettled_at[row.depth] += 1

    def _forget(self, entry: Entry) -> None:
        self.unsettled_at[entry.depth] -= 1
        if not self.unsettled_at[entry.depth]:
            del self.unsettled_at[entry.depth]


def _weight(page: Page) -> int:
    return 1000 + 250 * len(page.links) + len(page.content) + len(page.targets)
