"""Runs a crawl for one slice of time: opens what the frontier chooses, and saves what comes."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime
from functools import partial

from django.db import Error as DatabaseError

from accounts import holds
from accounts.free_allowance import fetches
from core import options
from core.jobs import tasks
from core.jobs.leases import Lease, LeaseLost
from core.urls import origin_of
from crawls import credits, ending
from crawls.ending import Verdict
from crawls.engine import checkpoints, scope, storage
from crawls.engine.checkpoints import Checkpoint, Saver
from crawls.engine.discovery import discover
from crawls.engine.frontier import Changes, Frontier
from crawls.engine.surcharges import Surcharges
from crawls.engine.visits import Entry, Page, Visitor
from crawls.models import Crawl, ErrorCode, Status, StopReason
from crawls.starting import FIRST_BLOCK
from fetching import loop
from fetching.fetcher import MAX_REDIRECTS, Fetcher
from fetching.html.parser_process import Wanted
from fetching.loop import in_database
from fetching.pages import PageLoader, RenderRefused
from fetching.sitemaps.reader import Walk
from fetching.throttle import Postponed

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 20.0  # A longer wait for a host is spent without a worker.
GRACE_SECONDS = 5.0  # For open pages, when the worker is shutting down.
ROBOTS_SECONDS = 86400  # RFC 9309 lets a crawler keep robots.txt for a day.
SAVE_SECONDS = 0.25
SAVE_WEIGHT = 8 * 2**20
MAX_TRIES = 3
MAX_FALSE_STARTS = 5


def run(lease: Lease[Crawl]) -> None:
    crawl, saver = lease.job, Saver(lease)
    if crawl.status != Status.RUNNING or crawl.false_starts >= MAX_FALSE_STARTS:
        detail = "The crawl failed on our side several times. Start a new one."
        saver.finish(Checkpoint(Changes(), {}), ending.failure(ErrorCode.INTERNAL_ERROR, detail))
    elif credits.must_go_on_waiting(crawl):
        due_at = datetime.fromtimestamp(time.time() + holds.LOOK_AGAIN_SECONDS, UTC)
        saver.release(Checkpoint(Changes(), {"false_starts": 0}), due_at)
    else:
        frontier = Frontier(crawl, storage.stored_rows(crawl))
        loop.run(Slice(saver, frontier, options.current()).run())


class Slice:
    fetcher: Fetcher
    visitor: Visitor

    def __init__(self, saver: Saver, frontier: Frontier, settings: options.Options) -> None:
        self.saver, self.crawl = saver, saver.crawl
        self.frontier, self.settings = frontier, settings
        # By page number: how often it was refused, how often cut short, and where to go on.
        self.retries: dict[str, tuple[int, int, str]] = self.crawl.notes.setdefault("retries", {})
        self.key_hosts, self.why_broke = credits.key_hosts(self.crawl), credits.RAN_OUT
        self.surcharges = Surcharges(saver, frontier)
        self.saved_notes = deepcopy(self.crawl.notes)
        self.open: set[asyncio.Task[None]] = set()
        self.discovering: asyncio.Task[None] | None = None
        self.walk: Walk | None = None
        self.attention = asyncio.Event()
        self.checking = asyncio.Lock()
        self.began = self.saved_at = time.monotonic()
        self.checked_at = -math.inf
        self.winding_down_since: float | None = None
        self.resume_at = 0.0
        self.pages_read = self.requests = 0
        self.billed_before, self.links_before = self.crawl.pages_billed, self.crawl.links_stored
        self.stopped = self.out_of_credits = self.cannot_pay_to_render = self.at_max_cost = False

    async def run(self) -> None:
        notes = self.crawl.notes
        if credits.WAIT in notes and await in_database(credits.has_come_back, self.crawl):
            del notes[credits.WAIT]
        if time.time() > notes.get("robots_until", 0):
            notes.update(robots_files={}, robots_until=time.time() + ROBOTS_SECONDS)
        async with (
            Fetcher(
                patience=PATIENCE_SECONDS, robots_files=notes["robots_files"], permit=self._permit
            ) as self.fetcher,
            PageLoader(self.fetcher, self.crawl.account_id, self.crawl.render) as loader,
        ):
            self.visitor = Visitor(
                loader, Wanted(self.crawl.output_format, self.crawl.main_content)
            )
            self.frontier.forbidden = self.fetcher.known_to_forbid
            try:
                await self._work()
            finally:
                self._wind_down()
                for task in self.open:
                    task.cancel()
                await asyncio.gather(*self.open, return_exceptions=True)
        await in_database(self._count_free_fetches)
        if not await self._wait_for_credits() and (verdict := self._verdict()):
            self.frontier.settle_all()
            await in_database(self.saver.finish, self._checkpoint(), verdict)
        else:
            due_at = datetime.fromtimestamp(max(self.resume_at, time.time()), UTC)
            await in_database(self.saver.release, self._checkpoint(clean=True), due_at)

    async def _work(self) -> None:
        self._launch()
        while self.open or (
            not self.winding_down_since
            and (self.frontier.files_wanted or (self.frontier.wanted and not self._broke()))
        ):
            await self._save()
            await self._check(time.monotonic() - SAVE_SECONDS)
            self._launch()
            if self.open:
                self.attention.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.attention.wait(), SAVE_SECONDS)
            now = time.monotonic()
            if tasks.stopping.is_set():
                self._wind_down()
            elif self.saver.lease.over():
                self._make_way()
            if tasks.stopping.is_set() and now > (self.winding_down_since or now) + GRACE_SECONDS:
                return

    def _make_way(self) -> None:
        """Without a page to show for it, crawls could make way for each other for ever."""
        if self.walk and self.discovering:
            self.walk.pausing = True
        elif self.pages_read or time.monotonic() > self.began + PATIENCE_SECONDS:
            self._wind_down()

    def _broke(self) -> bool:
        return self.cannot_pay_to_render or (self.out_of_credits and not self._paid_ahead())

    def _count_free_fetches(self) -> None:
        crawl = self.crawl
        paid = 0 if crawl.account.sandbox else crawl.pages_billed - self.billed_before
        stored = fetches.for_reading(0, crawl.links_stored - self.links_before)
        fetches.count(crawl.account_id, self.requests - paid + stored)

    async def _wait_for_credits(self) -> bool:
        """If it is short only because of what other jobs have set aside."""
        crawl = self.crawl
        if self.stopped or not (self.frontier.wanted and self._broke()):
            return False
        amount = await in_database(lambda: crawl.charge.unit_price)
        amount = crawl.render_surcharge if self.cannot_pay_to_render else amount
        if not await in_database(credits.within_max_cost, crawl, 1, amount):
            self.at_max_cost = True
            return False
        if waits := await in_database(credits.may_come_back, crawl, amount):
            since, _ = crawl.notes.get(credits.WAIT, (time.time(), 0))
            crawl.notes[credits.WAIT] = since, amount
            self.resume_at = max(self.resume_at, time.time() + holds.LOOK_AGAIN_SECONDS)
        else:
            self.why_broke = await in_database(credits.why_short, crawl, amount)
        return waits

    def _verdict(self) -> Verdict | None:
        """For a slice with nothing open. None: the crawl goes on in another slice."""
        if self.stopped:
            return ending.STOPPED
        if self._sitemaps_due() or self.frontier.files_wanted:
            return None
        if self.frontier.wanted:
            if not self._broke():
                return None
            if self.at_max_cost:
                return Verdict(Status.COMPLETED, StopReason.MAX_COST)
            return ending.failure(ErrorCode.INSUFFICIENT_CREDITS, self.why_broke)
        if problem := self.crawl.notes.get("start_problem"):
            detail = f"The start URL could not be read, because {problem}."
            return ending.failure(ErrorCode.SEED_UNREACHABLE, detail)
        self.frontier.settle_all()
        crawl = self.crawl
        only_a_shell = (
            "start_unrendered" in crawl.notes and crawl.items_found == crawl.include_start
        )
        if only_a_shell or not crawl.items_found:
            return ending.failure(ErrorCode.NO_ITEMS_FOUND, _why_nothing_was_found(crawl))
        return Verdict(Status.COMPLETED, self.frontier.stop_reason())

    def _wind_down(self) -> None:
        """Open pages finish; those still at a throttle go back to the frontier."""
        self.winding_down_since = self.winding_down_since or time.monotonic()
        self.fetcher.throttles.close()
        if self.discovering:
            self.discovering.cancel()

    def _paid_ahead(self) -> int:
        unused = self.crawl.pages_held - self.crawl.pages_billed - self.frontier.taken
        return unused - self.surcharges.pages_borrowed

    def _sitemaps_due(self) -> bool:
        notes = self.crawl.notes
        started = "start_page" in notes and "start_problem" not in notes
        asked = "sitemap" in self.crawl.discovery or "start_is_sitemap" in notes
        return started and asked and "sitemaps_read" not in notes

    def _new_walk(self) -> Walk:
        start = self.crawl.notes["start_page"]
        firsts = [start] if "start_is_sitemap" in self.crawl.notes else []
        if "sitemap" in self.crawl.discovery:
            firsts.append(f"{origin_of(start)}/robots.txt")
        return Walk(deque([url] for url in dict.fromkeys(firsts)))

    def _launch_discovery(self) -> None:
        if self.frontier.full:
            self.crawl.notes.update(sitemaps_read=True, left_some=True)
        elif not (self.discovering or self.winding_down_since):
            notes = self.crawl.notes
            self.walk = Walk(**deepcopy(notes["walk"])) if "walk" in notes else self._new_walk()
            self.discovering = asyncio.create_task(self._discover(self.walk))
            self.open.add(self.discovering)
            self.discovering.add_done_callback(self.open.discard)

    async def _discover(self, walk: Walk) -> None:
        """If it pauses or is cancelled, the next slice goes on from the last pause."""
        crawl = self.crawl
        try:
            warnings = await discover(self.fetcher, self.frontier, walk, crawl.sitemap_warnings)
        except Exception:
            logger.exception("Crawl %s could not read its sitemaps", crawl)
            warnings = ["Reading the sitemaps failed on our side."]
            walk.waiting.clear()
        crawl.sitemap_warnings, self.discovering = warnings, None
        if walk.waiting:
            crawl.notes["walk"] = walk.stored()
            self._wind_down()
        else:
            crawl.notes.pop("walk", None)
            crawl.notes["sitemaps_read"] = True
        self._launch()
        self.attention.set()

    def _launch(self) -> None:
        if self._sitemaps_due():
            self._launch_discovery()
            if self._sitemaps_due():  # Pages wait, or they could reach a listed URL a longer way.
                return
        while (
            len(self.open) < self.settings.crawl_host_concurrency
            and not self.winding_down_since
            and self.frontier.changes.weight < 4 * SAVE_WEIGHT
            and (
                entry := (self._paid_ahead() and self.frontier.take()) or self.frontier.take_file()
            )
        ):
            self.open.add(asyncio.create_task(self._open(entry)))

    async def _open(self, entry: Entry) -> None:
        page = None
        try:
            page = await self._try(entry)
        finally:
            self.surcharges.end(entry.number, rendered=bool(page and page.rendered))
            if page:
                self.retries.pop(str(entry.number), None)
                self.frontier.report(page)
                self.pages_read += 1
            else:
                self.frontier.put_back(entry)
            self.open.discard(asyncio.current_task())
        self._launch()
        frontier = self.frontier
        if frontier.full and not self.crawl.output_format:
            self._wind_down()
        if not self.open or frontier.changes.weight > SAVE_WEIGHT or self._block_needed():
            self.attention.set()

    async def _try(self, entry: Entry) -> Page | None:
        """None: the page has to be tried again."""
        refusals, pauses, url = self.retries.get(str(entry.number), (0, 0, ""))
        url = url or entry.url
        try:
            page = await self.visitor.visit(
                entry, url, self._may_follow(entry), partial(self.surcharges.cover, entry.number)
            )
        except RenderRefused:
            self.cannot_pay_to_render = True
            self._wind_down()
            return None
        except (LeaseLost, DatabaseError):
            self._wind_down()
            return None
        except Postponed as postponed:
            self.resume_at = max(self.resume_at, postponed.until)
            self._wind_down()
            if postponed.redirected or postponed.url != url:
                if pauses >= MAX_REDIRECTS:
                    return Page.failed(entry, "it redirects too many times")
                self.retries[str(entry.number)] = (refusals, pauses + 1, postponed.url)
            return None
        except Exception:
            logger.exception("Crawl %s could not read its page %s", self.crawl, entry.number)
            return Page.failed(entry, "we could not read it")
        if page.worth_retrying and refusals + 1 < MAX_TRIES:
            self.retries[str(entry.number)] = (refusals + 1, pauses, page.redirected_to)
            return None
        return page

    def _may_follow(self, entry: Entry) -> Callable[[str], bool]:
        if entry.number:
            return self.frontier.site.holds
        return scope.near_start(entry.url, self.key_hosts)

    async def _permit(self) -> None:
        """One request asks early, so that the others need not stop for the answer."""
        try:
            age = ending.NOTICE_SECONDS * (1 if self.checking.locked() else 0.7)
            await self._check(time.monotonic() - age)
        except (LeaseLost, DatabaseError):
            self._wind_down()
        if self.winding_down_since:
            raise Postponed(time.time())
        self.requests += 1

    async def _check(self, since: float) -> None:
        """Learn how the crawl stands, unless that has been asked `since` a moment."""
        if self.checked_at >= since:
            return
        async with self.checking:
            if self.checked_at < since:
                asked_at = time.monotonic()
                standing = await in_database(self.saver.standing)
                self.checked_at, self.stopped = asked_at, standing.stopped
                if standing.stopped or standing.paused:
                    self._wind_down()

    def _block_needed(self) -> int:
        """Blocks grow with the work in sight, so a small or slow crawl ties up few credits."""
        crawl, wanted = self.crawl, self.frontier.wanted
        in_sight = credits.pages_in_sight(
            self.pages_read, time.monotonic() - self.began, self.settings.crawl_host_concurrency
        )
        if self.winding_down_since or self._paid_ahead() >= min(wanted, in_sight // 2):
            return 0
        if self.out_of_credits and self.open:
            return 0
        block = min(max(wanted, crawl.pages_billed // 2, FIRST_BLOCK), in_sight)
        return min(block, crawl.max_pages - crawl.pages_held + self.surcharges.pages_borrowed)

    async def _save(self) -> None:
        block = self._block_needed()
        fresh = time.monotonic() < self.saved_at + self.settings.lease_seconds / 4
        if block or self.frontier.changes.weight or not fresh:
            self.saved_at = time.monotonic()
            granted = await in_database(self.saver.save, self._checkpoint(block))
            self.crawl.pages_held += granted
            if block:
                self.out_of_credits = not granted
        self.settings = await in_database(options.current)

    def _checkpoint(self, more_pages: int = 0, *, clean: bool = False) -> Checkpoint:
        changes = self.frontier.take_changes()
        fields = {name: getattr(self.crawl, name) for name in checkpoints.COUNTERS}
        if changes.pages or clean:
            fields["false_starts"] = 0
        if self.crawl.notes != self.saved_notes:
            fields["notes"] = self.saved_notes = deepcopy(self.crawl.notes)
            fields["sitemap_warnings"] = self.crawl.sitemap_warnings
            fields["host"] = self.crawl.host
        return Checkpoint(changes, fields, more_pages)


def _why_nothing_was_found(crawl: Crawl) -> str:
    notes = crawl.notes
    if problem := notes.get("start_unrendered"):
        return f"No link was found on the start page: {problem}."
    if notes.get("left_some"):
        if crawl.output_format and crawl.max_pages == 1:
            return (
                "The start page used up max_pages, and with output_format each result needs a fetch"
                " of its own. Raise max_pages, or set include_start to get the start page itself."
            )
        return "The crawl reached max_pages before it found a URL to return. Raise max_pages."
    if media_type := notes.get("start_type"):
        return f"The start URL has no links, because it is no web page or sitemap but {media_type}."
    if "start_is_sitemap" in notes and crawl.sitemap_warnings:
        warning = crawl.sitemap_warnings[0]
        return f"The start URL is no web page, so it was read as a sitemap. {warning}"
    if crawl.include_patterns or crawl.exclude_patterns:
        return (
            "No link matched the patterns. Loosen them, or let the crawl pass through other"
            " pages with follow_patterns."
        )
    if "start_is_sitemap" in notes:
        return "The start URL is a sitemap that lists no URL on its own site."
    how = (
        "add its links only on a click"
        if crawl.pages_rendered
        else "build its links with JavaScript"
    )
    no_links = "The start page has no links to its own site."
    return f"{no_links} It may be a block or consent page, or {how}."
