"""The part of a round that looks at pages: those that are due, and those about to be sent."""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta
from functools import cache
from typing import Any

from django.db.models import Q
from django.utils import timezone

from accounts.free_allowance import fetches, limits, storage
from accounts.free_allowance.fetches import Share
from core.db.fields import to_seconds
from core.errors import Refusal
from core.jobs.leases import Interrupted, Lease
from core.urls import host_of, origin_of
from providers.connections import proof
from sites import inventory, page_rows, recording, twins
from sites.models import Happening, Page, Source
from watches.finding import schedule, unindexed, visits
from watches.finding.site_pages import SitePages
from watches.finding.visits import Done, Visit, Visits
from watches.models import Round, Stage, Waiting, Watch, WatchedUrl
from watches.queue import entries, news

# On a slow site, a round looks for so long at most, and then sends what it has found.
LONGEST = timedelta(hours=1)
NOT_LOOKED_AT = timedelta(hours=1)  # Until a watch tries a site again that it could not reach.
SPARE_FOR = timedelta(minutes=5)  # Into a round, whose news waits meanwhile.
SPARE_AT_ONCE = 200
_NEW_CONTENT = {Happening.EDITED, Happening.INDEXABLE, Happening.FIXED, Happening.SPOILED}


class Looks:
    def __init__(self, lease: Lease[Watch], round: Round, site_pages: SitePages | None) -> None:
        self.lease, self.watch, self.round, self.site_pages = lease, lease.job, round, site_pages
        self.account_id, self.rules = self.watch.account_id, news.Rules(self.watch)
        earlier = round.bookmark.get("looks", {})
        self.down: dict[str, str] = earlier.get("down", {})
        self.causes: Counter[str] = Counter(earlier.get("causes", {}))  # Of all that were seen.
        self.content_changed: bool = earlier.get("content_changed", False)
        self.stopped_by: str = earlier.get("stopped_by", "")  # Why pages that are due must wait.
        self.goes_on_soon: bool = earlier.get("goes_on_soon", False)
        self.takes_spare = not (site_pages or round.max_cost is not None)
        self._is_proved = cache(lambda host: proof.holds(self.account_id, host))

    def bookmark(self) -> dict[str, Any]:
        names = ("down", "causes", "content_changed", "stopped_by", "goes_on_soon")
        return {name: getattr(self, name) for name in names}

    def at_those_due(self) -> None:
        """Within the order's budget and the free allowance."""
        run = Visits(self.lease, self._due, self._store_routine, self.down)
        try:
            self._run(run)
        except storage.StorageFull as refusal:
            self._stop(f"Some pages were not looked at. {refusal.message}")
        if run.is_over:
            raise Interrupted

    def before_sending(self, urls: list[str]) -> None:
        """Each is then marked as checked in this round, or leaves its turn.

        Those for which the time or the free fetches ran out stay as they were.
        """
        urls = urls[: fetches.left(self.account_id)]
        # What is about to be paid for needs no room in the free storage.
        known = page_rows.peek(self.account_id, urls)
        recording.met(self.account_id, [url for url in urls if url not in known], Source.SUBMISSION)
        waiting = [self._visits(urls)]
        self._run(
            Visits(
                self.lease,
                lambda _: waiting.pop() if waiting else [],
                lambda done: self._store(done, routine=False),
                self.down,
            )
        )

    def require_fetches(self) -> None:
        """No credit goes on a page that we had no fetch left to check."""
        if fetches.left(self.account_id):
            return
        tenant = limits.standing(self.account_id)
        if tenant.fetch_limit:
            cause = "today's free fetches are used up. They renew at 00:00 UTC"
        else:
            cause = "this account has no free fetches"
        why = f"Pages wait to be checked before they are sent, because {cause}."
        self._stop(why)
        raise Refusal(f"{why} {limits.way_to_more(tenant)}")

    def _run(self, run: Visits) -> None:
        try:
            run.run()
        except Interrupted:
            run.is_over = True
        if self.site_pages:
            self.site_pages.save_counts()

    def _budget_left(self) -> int:
        watch = self.watch
        return watch.fetch_budget - (watch.looks if watch.looks_day == timezone.now().date() else 0)

    def _share(self, url: str) -> Share:
        return Share.MONITORING if self._is_proved(host_of(url)) else Share.UNPROVED

    def _due(self, open_urls: Collection[str]) -> list[Visit]:
        watch, now = self.watch, timezone.now()
        if self.stopped_by or (watch.site_id and self.down):
            return []
        wanted = Q() if watch.submit_changed else Q(waiting__isnull=False)
        due = schedule.planned(watch).filter(wanted, look_at__lte=now).order_by("look_at")
        rows = due.values_list("url", "look_at")[: len(open_urls) + visits.AHEAD]
        if not (times := {url: look_at for url, look_at in rows if url not in open_urls}):
            return self._spare(open_urls)
        shares = set(map(self._share, {f"{origin_of(url)}/" for url in times}))
        free = min(fetches.left(self.account_id, share) for share in shares)
        room = min(free, self._budget_left()) - len(open_urls)
        if now > self.round.started_at + LONGEST:
            self._stop("The site answers slowly, so some pages wait for the next check.", soon=True)
        elif room > 0:
            return self._visits(list(times)[:room], times)
        elif not open_urls and self._budget_left() > 0:
            self._stop("Today's free fetches for routine looks are used up, so some pages wait.")
        elif not open_urls and watch.fetch_budget:
            self._stop(
                f"The fetch budget of {watch.fetch_budget:,} pages a day is used up,"
                " so some pages wait for their look."
            )
        return []

    def _spare(self, open_urls: Collection[str]) -> list[Visit]:
        """First looks at the rest of a large sitemap. They leave half of every allowance."""
        watch, is_late = self.watch, timezone.now() > self.round.started_at + SPARE_FOR
        room = min(self._budget_left() - watch.fetch_budget // 2, SPARE_AT_ONCE) - len(open_urls)
        if room <= 0 or is_late or not (self.takes_spare and watch.submit_changed):
            return []
        planned = schedule.planned(watch).filter(look_at__gte=schedule.SPARE).order_by("look_at")
        rows = planned.values_list("url", flat=True)[: len(open_urls) + room]
        urls = [url for url in rows if url not in open_urls][:room]
        if not (urls and storage.has_plenty(self.account_id)):
            return []
        shares = set(map(self._share, {f"{origin_of(url)}/" for url in urls}))
        free = min(fetches.to_spare(self.account_id, share) for share in shares) - len(open_urls)
        urls = urls[: max(0, free)]
        return self._visits(urls, dict.fromkeys(urls, schedule.FIRST))

    def _stop(self, why: str, *, soon: bool = False) -> None:
        self.stopped_by, self.goes_on_soon = why, soon

    def _visits(self, urls: list[str], times: dict[str, Any] | None = None) -> list[Visit]:
        known = page_rows.peek(self.account_id, urls, "validator", "gone", "look_at")
        first, found = to_seconds(schedule.FIRST) or 0, []
        for url in urls:
            validator, gone, look_at = known.get(url, ("", False, None))
            if self.site_pages:  # An answer of 304 has no links.
                validator = validator if (look_at or 0) > first else ""
                found.append(Visit(url, validator, look_at == first, gone))
            else:
                found.append(Visit(url, validator, bool(times and times[url] == schedule.FIRST)))
        return found

    def _store_routine(self, done: Done) -> None:
        if self.site_pages and not self.down and any(seen is None for _, seen in done):
            self._stop("The site asked us to wait, so some pages wait too.", soon=True)
        self._store(done, routine=True)

    def _store(self, done: Done, *, routine: bool) -> None:
        if not done:
            return
        watch, urls = self.watch, [visit.url for visit, _ in done]
        results = {visit.url: seen for visit, seen in done if seen}
        firsts = {visit.url for visit, _ in done if visit.is_first}
        fetched = [url for url, seen in results.items() if seen.fetched]
        with self.lease.transaction():
            self._count(fetched, routine)
            pages = self._record(done)
            if self.site_pages:
                links = {url: seen.links or [] for url, seen in results.items()}
                for url, page in pages.items():
                    links[url] = [*links[url], page.target] if page.target else links[url]
                self._follow(self.site_pages, links, firsts)
            targets = [] if self.site_pages else [p.target for p in pages.values() if p.target]
            with entries.editing(watch, [*urls, *targets] if watch.sends else []) as rows:
                for url in urls:
                    if url in pages:
                        self._review(rows, pages[url], url in firsts)
                    elif entry := rows.get(url):
                        self._note_no_look(entry, routine)
            self.rules.report_to(self.round)

    def _follow(self, site_pages: SitePages, links: dict[str, list[str]], firsts: set[str]) -> None:
        try:
            site_pages.take_links(links, firsts)
        except storage.StorageFull as refusal:
            site_pages.warnings["storage"] = f"Some linked pages were not added. {refusal.message}"

    def _count(self, fetched: list[str], routine: bool) -> None:
        watch, today = self.watch, timezone.now().date()
        self.rules.counts["looked"] += len(fetched)
        if not routine:
            fetches.count(self.account_id, len(fetched))
            return
        for origin, made in Counter(map(origin_of, fetched)).items():
            fetches.count(self.account_id, made, self._share(f"{origin}/"))
        watch.looks = len(fetched) + (watch.looks if watch.looks_day == today else 0)
        watch.looks_day = today
        self.lease.update(looks=watch.looks, looks_day=today)

    def _record(self, done: Done) -> dict[str, Page]:
        """Return the pages that were looked at, as they now are."""
        looks = [seen.look for _, seen in done if seen]
        next_looks = None
        if self.site_pages:
            usual, rare = (schedule.for_site(self.watch, is_gone=gone) for gone in (False, True))
            next_looks = {
                visit.url: rare if visit.is_gone and seen.look.is_missing else usual
                for visit, seen in done
                if seen
            }
        changes = recording.looked(
            self.account_id,
            looks,
            Source.LINK,
            site_answers=bool(self.site_pages and self.causes[""]),
            next_looks=next_looks,
        )
        pages = {change.page.url: change.page for change in changes}
        pages |= inventory.read(self.account_id, [k.url for k in looks if k.url not in pages])
        self.causes.update(page.cause for page in pages.values())
        for change in changes:
            self.content_changed |= not _NEW_CONTENT.isdisjoint(change.happened)
            if self.site_pages and Happening.EDITED in change.happened:
                self.rules.counts["changed"] += 1
        # Google may have dropped these while they were shut out.
        reopened = [c.page for c in changes if Happening.FIXED in c.happened and c.page.changed_at]
        if urls := [page.url for page in reopened if self.rules.kept_its_place(page)]:
            unindexed.ask_google(self.account_id, urls)
        return pages

    def _review(self, rows: entries.Entries, page: Page, is_first: bool) -> None:
        if not (page.url in rows or self.rules.finds(page)):
            return
        entry = rows.of(page.url)
        if is_first and not self.site_pages and not entry.waiting:
            news.let_pass(entry, page)
        stage = Stage(entry.stage) if entry.is_held else None
        self.rules.review(entry, page)
        if entry.waiting:
            entry.looked_in = self.round.pk
        if not self.site_pages:
            verdict = self.rules.verdict(page)
            entry.look_at = schedule.for_watch(entry, page, verdict)
            if stage and _is_same_site(page.url, verdict.stand_in) and verdict.stand_in not in rows:
                self._consider_instead(rows.of(verdict.stand_in), stage)

    def _consider_instead(self, entry: WatchedUrl, stage: Stage) -> None:
        """The URL that stands for a waiting one takes its place, unless the watch knows it."""
        self.rules.queue(entry, Waiting.NEW, None, stage if stage <= Stage.ASKING else Stage.READY)

    def _note_no_look(self, entry: WatchedUrl, routine: bool) -> None:
        if routine:
            if entry.look_at and entry.look_at >= schedule.SPARE:
                entry.look_at, self.takes_spare = schedule.last_spare(), False
            elif entry.look_at:
                entry.look_at = timezone.now() + NOT_LOOKED_AT
        elif entry.is_held and (problem := self.down.get(origin_of(entry.url))):
            entries.delay(entry, f"The site does not answer: {problem}.")
        elif entry.waiting:
            entry.looked_in = self.round.pk  # It goes by what we know of it.


def _is_same_site(url: str, other: str) -> bool:
    return bool(other) and host_of(other) in (host_of(url), twins.other_host(host_of(url)))
