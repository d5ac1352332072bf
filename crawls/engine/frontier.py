"""Choosing: which URLs a crawl keeps, which it opens, and in what order. No I/O happens here.

Pages open breadth first. A page's links are taken up only once every shallower page has ended, so
a URL's depth is its shortest distance from the start, however fetches interleave.

Of a page's spellings, the first one met is used. Until it has loaded, the others are stored as
spares, and if it fails, the next takes its place. Files are checked once no page is left to open.
"""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import NamedTuple, cast

from core.db import packing
from crawls.engine import machinery, scope
from crawls.engine.visits import Entry, Page
from crawls.models import BILLED, BROKEN, NOT_LOADED, Crawl, Outcome, Plan, StopReason
from fetching.fetcher import HTML_TYPES
from fetching.links import key_of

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

    def __init__(self, crawl: Crawl, stored: Iterable[tuple[Row, int | None]]) -> None:
        """`stored` pairs each found URL, in order, with its outcome if it has one."""
        self.crawl = crawl
        self.included = scope.matcher(crawl.include_patterns, when_empty=True)
        self.excluded = scope.matcher(crawl.exclude_patterns, when_empty=False)
        self.followed = scope.matcher(crawl.follow_patterns, when_empty=False)
        self.forbidden: Callable[[str], bool] = lambda url: False
        self.numbers: dict[str, int] = {}  # By each spelling that was met.
        self.in_use: dict[bytes, int] = {}  # By key. A spelling that failed is in use no more.
        self.spares: dict[int, list[Row]] = {}  # By the number of each page that has yet to load.
        self.files: deque[Entry] = deque()
        self.file_checks_left = crawl.max_pages
        self.queue: list[Entry] = []
        self.unsettled_at: Counter[int] = Counter()
        self.held_back: dict[int, list[Page]] = defaultdict(list)
        self.held_weight = 0
        self.taken = 0  # Being fetched, or held back.
        self.changes = Changes()
        self._restore(stored)
        self._settle_on(crawl.notes.get("start_page") or self.queue[0].url)

    def _restore(self, stored: Iterable[tuple[Row, int | None]]) -> None:
        spares = []
        for row, outcome in stored:
            self.numbers[row.url] = row.number
            if row.plan == Plan.SPARE:
                spares.append(row)
                continue
            if outcome is None:
                self._enqueue(row)
            elif row.plan == Plan.FILE:
                self.file_checks_left -= 1
            if outcome not in BROKEN or row.plan == Plan.FILE:
                self.in_use[key_of(row.url)] = row.number
        for row in spares:
            number = self.in_use.get(key_of(row.url))
            if number in self.spares and self.numbers[row.url] == row.number:
                self.spares[number].append(row)

    def _settle_on(self, start_page: str) -> None:
        self.site = scope.Site(start_page)
        self.in_use[key_of(start_page)] = 0

    @property
    def full(self) -> bool:
        """The start page is opened even if it is the only result that there is room for."""
        return self.crawl.items_found >= self.crawl.max_items and "start_page" in self.crawl.notes

    @property
    def files_wanted(self) -> bool:
        if not (self.files and self.file_checks_left) or self.wanted or self.taken:
            return False
        return bool(self.crawl.output_format) or not self.full

    def take_file(self) -> Entry | None:
        if not self.files_wanted:
            return None
        self.file_checks_left -= 1
        return self.files.popleft()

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
        if entry.is_file:
            self.file_checks_left += 1
            self.files.appendleft(entry)
        else:
            self.taken -= 1
            heapq.heappush(self.queue, entry)

    def report(self, page: Page) -> None:
        if page.entry.is_file:
            self._store(page)
            return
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

    def add(self, links: list[str], parent: Entry) -> set[int]:
        """Offer the crawl the links of a page. Return the numbers of those that are part of it."""
        crawl, numbers, admitted = self.crawl, self.numbers, len(self.in_use)
        targets, strangers = set(map(numbers.get, links)), 0
        for url in filterfalse(numbers.__contains__, links):  # Few of a page's links are new.
            targets.add(number := self._meet(url, parent))
            strangers += number is None
        crawl.duplicates_removed += len(links) - strangers - (len(self.in_use) - admitted)
        targets.discard(None)
        return cast("set[int]", targets)

    def add_listed(self, urls: Iterable[str]) -> bool:
        """Offer a sitemap's URLs, as one step from the start. Whether there is room for more."""
        for url in urls:
            if url not in self.numbers and self.site.holds(url):
                self._offer(url, 1, None)
        return not (self.crawl.notes.get("left_some") and (self.full or self.crawl.output_format))

    def _settle_shallowest(self) -> None:
        crawl = self.crawl
        for page in self.held_back.pop(min(self.held_back)):
            self.held_weight -= _weight(page)
            self.taken -= 1
            spares = self.spares.get(page.entry.number, [])
            self._forget(page.entry)
            crawl.pages_fetched += page.outcome != Outcome.DISALLOWED
            crawl.pages_failed += page.outcome in NOT_LOADED
            crawl.pages_billed += page.outcome in BILLED
            crawl.pages_rendered += page.rendered
            if page.entry.number == 0:
                self._start_from(page)
            elif page.outcome in BROKEN:
                self._replace(page.entry, spares)
            if page.entry.depth < crawl.depth:
                page.targets = packing.pack_numbers(self.add(page.links, page.entry))
            page.links = []
            self._store(page)

    def _store(self, page: Page) -> None:
        self.changes.pages.append(page)
        self.changes.weight += _weight(page)

    def _replace(self, failed: Entry, spares: list[Row]) -> None:
        key = key_of(failed.url)
        self.in_use.pop(key, None)
        for at, row in enumerate(spares):
            if self._admit(row.url, key, row.depth, row.parent) is not None:
                if (number := self.in_use[key]) in self.spares:
                    self.spares[number] = spares[at + 1 :]
                return

    def _start_from(self, page: Page) -> None:
        self.crawl.notes["start_page"] = page.final_url
        self._settle_on(page.final_url)
        if page.outcome != Outcome.LED_AWAY:
            self.crawl.host = self.site.name
        self._note_limit()
        if page.may_be_sitemap:
            self.crawl.notes["start_is_sitemap"] = True
        elif page.outcome == Outcome.UNRENDERED:  # Its sitemaps may still list the site.
            self.crawl.notes["start_unrendered"] = page.problem
        elif page.outcome != Outcome.LOADED or page.blank:
            self.crawl.notes["start_problem"] = page.problem or "its page is blank"
        elif page.media_type not in HTML_TYPES:
            self.crawl.notes["start_type"] = page.media_type

    def _meet(self, url: str, parent: Entry) -> int | None:
        if not self.site.holds(url) or machinery.is_machinery(url, parent.url):
            return None
        if parent.depth >= scope.TRAP_DEPTH and scope.is_trap(url, parent.url):
            return None
        return self._offer(url, parent.depth + 1, parent.number)

    def _offer(self, url: str, depth: int, parent: int | None) -> int | None:
        key = key_of(url)
        if (number := self.in_use.get(key)) is None:
            return self._admit(url, key, depth, parent)
        if number not in self.spares:
            self.numbers[url] = number
            return number
        spare = self._add_row(url, depth, parent, Plan.SPARE, False)
        self.spares[number].append(spare)
        return spare.number

    def _admit(self, url: str, key: bytes, depth: int, parent: int | None) -> int | None:
        crawl, kept = self.crawl, bool(self.included(url))
        if self.excluded(url) or not (kept or self.followed(url)):
            return None
        plan = self._plan(url, depth, kept)
        if not kept and plan != Plan.OPEN:
            return None
        # With contents, a URL is kept only if there is a fetch left for it.
        needs_fetch = plan == Plan.OPEN and (crawl.output_format or not kept)
        if self.full or (needs_fetch and self._pages_planned() >= crawl.max_pages):
            crawl.notes["left_some"] = True
            return None
        row = self._add_row(url, depth, parent, plan, kept)
        self.in_use[key] = row.number
        crawl.items_found += kept
        self._enqueue(row)
        self._note_limit()
        return row.number

    def _add_row(self, url: str, depth: int, parent: int | None, plan: Plan, kept: bool) -> Row:
        row = Row(self.crawl.links_stored, url, depth, parent, plan.value, kept)
        self.numbers[url] = row.number
        self.changes.rows.append(row)
        self.changes.weight += len(url)
        self.crawl.links_stored += 1
        return row

    def _note_limit(self) -> None:
        if self.full:
            crawl = self.crawl
            pages = self._pages_planned() if crawl.output_format else crawl.pages_fetched
            both = pages >= crawl.max_pages
            crawl.notes["limit"] = StopReason.MAX_PAGES if both else StopReason.MAX_ITEMS

    def _plan(self, url: str, depth: int, kept: bool) -> Plan:
        if scope.is_file(url):
            return Plan.FILE
        if self.forbidden(url):
            return Plan.DISALLOWED
        return Plan.OPEN if self._within_reach(depth, kept) else Plan.TOO_DEEP

    def _within_reach(self, depth: int, kept: bool) -> bool:
        return depth < self.crawl.depth or bool(kept and self.crawl.output_format)

    def _pages_planned(self) -> int:
        return self.crawl.pages_fetched + self.taken + len(self.queue)

    def _enqueue(self, row: Row) -> None:
        if row.plan == Plan.OPEN:
            heapq.heappush(self.queue, Entry(row.depth, row.number, row.url, row.kept))
            self.unsettled_at[row.depth] += 1
            self.spares[row.number] = []
        elif row.plan == Plan.FILE and self._within_reach(row.depth, row.kept):
            self.files.append(Entry(row.depth, row.number, row.url, row.kept, is_file=True))

    def _forget(self, entry: Entry) -> None:
        del self.spares[entry.number]
        self.unsettled_at[entry.depth] -= 1
        if not self.unsettled_at[entry.depth]:
            del self.unsettled_at[entry.depth]


def _weight(page: Page) -> int:
    return 1000 + 250 * len(page.links) + len(page.content) + len(page.targets)
