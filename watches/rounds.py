"""One round of a watch: read its sitemaps, note the news, submit it, and plan the next."""

from contextlib import closing
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import Any

from django.db.models import F
from django.utils import timezone

from accounts.free_allowance import fetches, storage
from core import periods
from core.errors import Refusal
from core.jobs.leases import Interrupted, Lease
from core.jobs.runner import Kind
from fetching.sitemaps import reader, unpaid
from fetching.sitemaps.reader import Document, Walk
from imports.preview import Preview, storable
from imports.sources.sitemaps import nothing_found
from watches import memory, sending
from watches.models import Outcome, Round, Watch
from webhooks.events import EventType, emit

TASK = "imports.watch"
ENTRIES_AT_ONCE = 2000
MAX_ATTEMPTS = 3
# After a failure it tries again this soon, then waits as long as it has been failing.
FIRST_RETRY = timedelta(minutes=15)
BEHIND_A_HOLD = timedelta(minutes=1)


def _run(lease: Lease[Watch]) -> None:
    """A round that a crash cut short is taken up again: what it stored is not news twice."""
    with lease.transaction():
        round, _ = lease.job.rounds.get_or_create(status=Outcome.RUNNING)
        row = Round.objects.filter(pk=round.pk)
        row.update(attempts=F("attempts") + 1)
    reading = _Reading(lease, round)
    bookmark = round.bookmark
    try:
        if round.attempts >= MAX_ATTEMPTS:
            reading.error = "The round failed on our side several times."
            _finish(lease, round, reading, reading.error)
            return
        reading.run()
        bookmark = reading.bookmark()
        if reading.walk.waiting:
            raise Interrupted
        _finish(lease, round, reading, sending.send_waiting(lease, round))
    except Interrupted:
        with lease.transaction():
            row.update(attempts=round.attempts, bookmark=bookmark)
            lease.release()


class _Reading:
    def __init__(self, lease: Lease[Watch], round: Round) -> None:
        self.lease, self.watch, self.round = lease, lease.job, round
        earlier = round.bookmark
        self.walk = Walk(**earlier["walk"]) if earlier else Walk.of(self.watch.url)
        # Until a watch has seen one URL, it cannot tell news from what was there all along.
        self.blank: bool = earlier.get("blank", not self.watch.known)
        self.listed: int = earlier.get("listed", 0)
        self.error: str = earlier.get("error", "")  # Of the whole.
        self.first_problem: str = earlier.get("first_problem", "")  # Of one sitemap.
        self.report = Preview.restored(earlier.get("report", {}))
        self.room = storage.Room(self.watch.account_id)
        self.out_of_fetches = False

    def bookmark(self) -> dict[str, Any]:
        return {
            "walk": self.walk.stored(),
            "blank": self.blank,
            "listed": self.listed,
            "error": storable(self.error, 3000),
            "first_problem": storable(self.first_problem, 3000),
            "report": self.report.stored(),
        }

    def run(self) -> None:
        """Until all is read, or the slice is over."""
        recall = partial(memory.recall, self.watch.pk)
        try:
            with closing(unpaid.read(self.watch.account_id, self.walk, recall)) as documents:
                for document in documents:
                    self.lease.pulse()
                    if document:
                        self._take(document)
                    self.walk.pausing = self.walk.pausing or self.lease.over()
        except Refusal as refusal:
            self.error = refusal.message
            self.out_of_fetches = isinstance(refusal, fetches.FetchesUsedUp)
            self.walk.waiting.clear()
        if not (self.error or self.listed or self.walk.waiting):
            self.error = nothing_found(self.watch.url, next(iter(self.report.warnings), ""))

    def _take(self, document: Document) -> None:
        stored = memory.sitemap_at(self.watch.pk, document.url)
        baseline = not self.watch.submit_existing and (self.blank or stored.owes_baseline)
        flaws = memory.Flaws()
        entries = document.entries()
        while group := list(islice(entries, ENTRIES_AT_ONCE)):
            found = memory.sightings(group, flaws)
            new, changed = memory.news_in(self.watch, found)
            if new or changed:
                with self.lease.transaction():
                    memory.remember(
                        self.round, found, new, changed, baseline=baseline, room=self.room
                    )
            self.lease.pulse()
        if baseline or memory.differs(stored, document):
            with self.lease.transaction():
                memory.keep(stored, document, baseline=baseline, room=self.room)
        self.listed += stored.pages if document.unchanged else document.pages
        self.first_problem = self.first_problem or document.problem
        if document.problem and not document.ancestors:
            self.error = document.problem
            return
        for warning in reader.warnings_of(document) + flaws.warnings(document.url):
            self.report.warn(warning)


def _finish(lease: Lease[Watch], round: Round, reading: _Reading, held_reason: str) -> None:
    now = timezone.now()
    error = storable(reading.error or reading.first_problem, 3000)
    status = Outcome.FAILED if reading.error else Outcome.PARTIAL if error else Outcome.COMPLETED
    with lease.transaction():
        watch = Watch.objects.get(pk=lease.job.pk)
        Round.objects.filter(pk=round.pk).update(
            status=status,
            listed=reading.listed,
            held=watch.held,
            error=error,
            warnings=reading.report.fields()["warnings"],
            bookmark={},
            ended_at=now,
        )
        if not error:
            memory.forget_sitemaps(watch, set(reading.walk.read))
        previous = watch.rounds.filter(pk__lt=round.pk).order_by("-pk").first()
        # Told once, and again if a watch that failed in part now fails altogether.
        worse = status == Outcome.FAILED and previous and previous.status == Outcome.PARTIAL
        if error and (worse or not watch.failing_since):
            facts = {"watch_id": watch.pk, "name": watch.name, "url": watch.url}
            emit(
                watch.account_id,
                EventType.WATCH_FAILED,
                [{**facts, "status": status, "error": error}],
            )
        failing_since = (watch.failing_since or now) if error else None
        wait = timedelta(minutes=watch.interval_minutes)
        if failing_since:
            wait = min(wait, max(FIRST_RETRY, now - failing_since))
        if reading.out_of_fetches:
            # It looks again soon, in case the allowance has grown. Such looks leave no round.
            wait = min(FIRST_RETRY, fetches.renews_at() - now)
            if previous and previous.error == error and not reading.walk.read:
                Round.objects.filter(pk=round.pk, submitted=0, skipped=0).delete()
        if watch.held:
            wait = min(wait, periods.end(watch.cap_period) - now)
            if watch.key_id:  # Its key's cap renews at the start of some day.
                wait = min(wait, periods.end("day") - now)
            if sending.waits_for_a_hold(watch):
                wait = min(wait, BEHIND_A_HOLD)
        lease.release(
            now if watch.run_again else now + wait,
            running=False,
            run_again=False,
            error=error,
            failing_since=failing_since,
            held_reason=held_reason,
            checked_at=now,
        )


WATCHING = Kind(
    TASK,
    lambda: Watch.objects.filter(account__is_active=True),
    _run,
    threads=32,
    share=8,
    on_claim={"running": True},
    turn_seconds=3,
)
