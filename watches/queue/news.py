"""The rules for what a standing order sends. They go by what the inventory knows of a page."""

from collections import Counter
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from crawls.engine.scope import matcher
from providers import engines
from sites.looks import Outcome
from sites.models import IndexState, Page, Source
from sites.verdicts import Verdict, judge
from watches.models import BY_GOOGLES_STATUS, Round, Stage, Waiting, Watch, WatchedUrl
from watches.queue import entries

GOOGLE = engines.BITS["google"]
SENT_LATELY = timedelta(days=30)
# From each send of a page that stays out of Google to the next. After these there is none.
GAPS = tuple(timedelta(days) for days in (7, 14, 28))
# What a reason adds to a page's impressions. A new page has had no chance to get any.
WORTH = {
    Waiting.DROPPED: 200,
    Waiting.NEW: 100,
    Waiting.CHANGED: 10,
    Waiting.DATED: 10,
    Waiting.UNINDEXED: 1,
    Waiting.GONE: 0,
}
MAX_WORTH = 10**7
MAX_INLINKS = 99


def failed_for_now(page: Page) -> bool:
    status = page.http_status or 500
    return page.outcome == Outcome.FAILED and (status >= 500 or status == 408)


def can_compare(page: Page | None) -> bool:
    return page is not None and page.fingerprint is not None and page.outcome != Outcome.UNREAD


def let_pass(entry: WatchedUrl, page: Page | None) -> None:
    """The page, as it is now, is no news to this order."""
    entry.passed = (page.fingerprint or 0) if page and page.changed_at else None


def _is_indexed(page: Page | None) -> bool:
    return page is not None and page.status == IndexState.INDEXED


def dismiss(watch: Watch, entry: WatchedUrl, page: Page | None) -> None:
    let_pass(entry, page)
    if watch.site_id and not _is_indexed(page) and entry.waiting != Waiting.GONE:
        entry.waiting = Waiting.UNINDEXED.value  # Or it would be sent once Google says so.
    if entry.waiting in (*BY_GOOGLES_STATUS, Waiting.GONE):
        entries.put(entry, Stage.DISMISSED)
    else:
        entries.clear(entry)


class Rules:
    """Of one order. What they find adds up in `counts`, by the names of a round's fields."""

    def __init__(self, watch: Watch) -> None:
        self.watch, self.monitors = watch, watch.site_id is not None
        self.engines = engines.names(watch.engines)
        self.included = matcher(watch.include_patterns, when_empty=True)
        self.excluded = matcher(watch.exclude_patterns, when_empty=False)
        self.counts: Counter[str] = Counter()

    def report_to(self, round: Round) -> None:
        if counts := +self.counts:
            Round.objects.filter(pk=round.pk).update(**{n: F(n) + by for n, by in counts.items()})
        self.counts.clear()

    def covers(self, url: str) -> bool:
        return self.watch.sends and bool(self.included(url)) and not self.excluded(url)

    def asks_for(self, url: str, reason: int | None) -> bool:
        """By the order's settings."""
        if reason in (Waiting.CHANGED, Waiting.DATED) and not self.watch.submit_changed:
            return False
        return self.covers(url) and (reason != Waiting.GONE or self.watch.send_removals)

    def engines_for(self, reason: int | None) -> int:
        return GOOGLE if reason in BY_GOOGLES_STATUS else self.watch.engines

    def verdict(self, page: Page, reason: int | None = None) -> Verdict:
        return judge(page.look, () if reason in BY_GOOGLES_STATUS else self.engines)

    def queue(
        self, entry: WatchedUrl, reason: Waiting, page: Page | None, stage: Stage = Stage.FOUND
    ) -> None:
        entries.clear(entry)
        entry.waiting, entry.waiting_since, entry.stage = reason.value, timezone.now(), stage.value
        entry.rank = self._rank(reason, page)

    def finds(self, page: Page, entry: WatchedUrl | None = None) -> Waiting | None:
        """The news in a page that has just been looked at."""
        if not (page.changed_at or page.gone) or not self.covers(page.url):
            return None
        if page.gone:
            return Waiting.GONE if self._needs(page, Waiting.GONE) else None
        since = self.watch.changes_since
        is_change = (
            self.watch.submit_changed
            and (page.changed_at and since and page.changed_at >= since)
            and not (entry and entry.passed == (page.fingerprint or 0))
            and not self.verdict(page).holds_back
            and not self.withdrawn(page)
            and not self.kept_its_place(page)
        )
        return Waiting.CHANGED if is_change else None

    def review(self, entry: WatchedUrl, page: Page) -> None:
        """Bring an entry in line with a look at its page."""
        if entry.waiting and entry.stage in (Stage.SENT, Stage.WITHDRAWN):
            return
        if not page.changed_at:
            entry.passed = None
        if (reason := self.finds(page, entry)) and self._replaces(reason, entry):
            self.counts["changed"] += not (self.monitors or entry.waiting)
            if entry.waiting == Waiting.DATED and entry.stage != Stage.ASKING:
                entry.waiting = reason.value
            else:
                self.queue(entry, reason, page)
        if entry.waiting:
            self.confirm(entry, page)

    def confirm(self, entry: WatchedUrl, page: Page) -> None:
        """A waiting URL stays in the queue only if it needs sending, and could be indexed."""
        reason = Waiting(entry.waiting or 0)
        verdict = self.verdict(page, reason)
        if entry.stage == Stage.DISMISSED:
            # The entry is what keeps the page unsent, so it outlasts any change of settings.
            has_lapsed = not page.gone if reason == Waiting.GONE else _is_indexed(page)
            if has_lapsed:
                entries.clear(entry)
        elif not (self.asks_for(page.url, reason) and self._needs(page, reason, entry)):
            entries.clear(entry)
        elif reason == Waiting.GONE or failed_for_now(page):
            pass
        elif verdict.holds_back:
            self.counts["left_out"] += entry.stage != Stage.LEFT_OUT
            entry.passed = None
            # Monitoring finds these again by itself, once they are indexable.
            if reason in BY_GOOGLES_STATUS or (self.monitors and page.was_shut_out):
                entries.clear(entry)
            else:
                entries.put(entry, Stage.LEFT_OUT, sentence(verdict.detail))
        elif entry.stage == Stage.LEFT_OUT:
            entries.put(entry, Stage.FOUND)
        if entry.waiting:
            entry.rank = self._rank(reason, page)

    def kept_its_place(self, page: Page) -> bool:
        """A page that was shut out for a while, is as it was, and has stayed in Google."""
        is_as_it_was = page.fingerprint == page.baseline and page.status == IndexState.INDEXED
        return self.monitors and is_as_it_was and not self.watch.engines & ~GOOGLE

    def withdrawn(self, page: Page) -> bool:
        """For monitoring, a page that was in a sitemap, and has been taken out."""
        return self.monitors and bool(page.met & Source.SITEMAP) and not page.in_sitemap

    def is_due_in_google(self, page: Page) -> bool:
        """Whether a page that is not indexed has a try left, and the last has failed."""
        if page.status != IndexState.NOT_INDEXED or page.google_canonical or self.withdrawn(page):
            return False
        if not (page.sent_at and page.sends and page.sent_to & GOOGLE):
            return True
        if not (page.checked_at and page.checked_at > page.sent_at):
            return False
        has_try = page.sends <= len(GAPS)
        return bool(has_try and page.sent_at + GAPS[page.sends - 1] <= timezone.now())

    def _replaces(self, reason: Waiting, entry: WatchedUrl) -> bool:
        if reason == Waiting.CHANGED and entry.waiting == Waiting.NEW:
            return False
        return reason != entry.waiting

    def _needs(self, page: Page, reason: Waiting, entry: WatchedUrl | None = None) -> bool:
        named = self.watch.engines
        if reason == Waiting.GONE:
            existed = page.fingerprint or page.sent_at or page.status == IndexState.INDEXED
            wanted = self.watch.send_removals and page.gone and not page.removal_sent_at
            return bool(wanted and existed)
        if reason in BY_GOOGLES_STATUS:
            return self.is_due_in_google(page)
        if page.changed_at:
            return True
        since = (entry and entry.waiting_since) or timezone.now()
        if reason == Waiting.NEW:
            if page.status == IndexState.INDEXED and not named & ~GOOGLE:
                return False
            since -= SENT_LATELY
        if page.sent_at and page.sent_at > since:
            return bool(named & ~page.sent_to)
        return reason != Waiting.CHANGED  # With no `changed_at`, the change has been undone.

    def _rank(self, reason: Waiting, page: Page | None) -> int:
        if not self.monitors:
            return int(reason != Waiting.NEW)
        worth = min(WORTH[reason] + (page.impressions if page else 0), MAX_WORTH)
        return -(worth * (MAX_INLINKS + 1) + min((page and page.inlinks) or 0, MAX_INLINKS))


def sentence(clause: str) -> str:
    """Some clauses begin with a name that must keep its case."""
    return f"{clause if clause.startswith('robots.txt') else clause[:1].upper() + clause[1:]}."
