"""One round of a watch: read its sitemaps, note the news, submit it, and plan the next."""

import logging
import time
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial
from itertools import islice

from django.db.models import F
from django.utils import timezone

from core import options, tasks
from core.errors import Refusal
from fetching.sitemaps import reader
from fetching.sitemaps.reader import Document
from imports import leases
from imports.leases import Interrupted, Lease, LeaseLost
from imports.models import Outcome, Round, Watch
from imports.preview import Preview, storable
from imports.sitemaps import nothing_found
from imports.watches import memory, sending
from webhooks.events import EventType, emit

logger = logging.getLogger(__name__)

TASK = "imports.watch"
WORKERS = 8
ENTRIES_AT_ONCE = 2000
MAX_ATTEMPTS = 3
# After a failure it tries again this soon, then waits as long as it has been failing.
FIRST_RETRY = timedelta(minutes=15)


def claim() -> Lease[Watch] | None:
    room = leases.with_room(Watch.objects.filter(running=True), WORKERS // 2)
    watches = Watch.objects.filter(room, account__is_active=True)
    return leases.claim_from(watches, running=True, run_again=False)


def run_due() -> None:
    while not tasks.stopping.is_set() and (lease := claim()):
        tasks.wake(TASK)  # Another worker can take the next one meanwhile.
        with suppress(LeaseLost):
            run(lease)


def run(lease: Lease[Watch]) -> None:
    """A round that a crash cut short is taken up again: what it stored is not news twice."""
    with lease.transaction():
        round, _ = lease.job.rounds.get_or_create(status=Outcome.RUNNING)
        Round.objects.filter(pk=round.pk).update(attempts=F("attempts") + 1)
    reading = _Reading(lease, round)
    try:
        if round.attempts >= MAX_ATTEMPTS:
            reading.error = "The round failed on our side several times."
            _finish(lease, round, reading, reading.error)
        else:
            reading.run()
            _finish(lease, round, reading, sending.send_waiting(lease, round))
    except Interrupted:
        with lease.transaction():
            Round.objects.filter(pk=round.pk).update(attempts=round.attempts)
            lease.release()
    except LeaseLost:
        raise
    except Exception:
        logger.exception("A round of watch %s failed", lease.job.pk)
        lease.release(options.current().retry_seconds)


class _Reading:
    def __init__(self, lease: Lease[Watch], round: Round) -> None:
        self.lease, self.watch, self.round = lease, lease.job, round
        # Until a watch has seen one URL, it cannot tell news from what was there all along.
        self.blank = not self.watch.known
        self.sitemaps: set[str] = set()
        self.listed = 0
        self.error = ""  # Of the whole.
        self.first_problem = ""  # Of one sitemap.
        self.report = Preview()
        self.renewed_at = time.monotonic()

    def run(self) -> None:
        recall = partial(memory.recall, self.watch.pk)
        try:
            with closing(reader.read(self.watch.url, recall)) as documents:
                for document in documents:
                    self._pulse()
                    if document:
                        self._take(document)
        except Refusal as refusal:
            self.error = refusal.message
        if not self.error and not self.listed:
            self.error = nothing_found(self.watch.url, next(iter(self.report.warnings), ""))

    def _take(self, document: Document) -> None:
        self.sitemaps.add(document.url)
        stored = memory.sitemap_at(self.watch.pk, document.url)
        baseline = not self.watch.submit_existing and (self.blank or stored.owes_baseline)
        flaws = memory.Flaws()
        entries = document.entries()
        while group := list(islice(entries, ENTRIES_AT_ONCE)):
            found = memory.sightings(group, flaws)
            new, changed = memory.news_in(self.watch, found)
            if new or changed:
                with self.lease.transaction():
                    memory.remember(self.round, found, new, changed, baseline=baseline)
            self._pulse()
        if baseline or memory.differs(stored, document):
            with self.lease.transaction():
                memory.keep(stored, document, baseline=baseline)
        self.listed += stored.pages if document.unchanged else document.pages
        self.first_problem = self.first_problem or document.problem
        if document.problem and not document.ancestors:
            self.error = document.problem
            return
        for warning in reader.warnings_of(document) + flaws.warnings(document.url):
            self.report.warn(warning)

    def _pulse(self) -> None:
        if tasks.stopping.is_set():
            raise Interrupted
        if time.monotonic() > self.renewed_at + min(1, options.current().lease_seconds / 4):
            self.lease.renew()
            self.renewed_at = time.monotonic()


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
            ended_at=now,
        )
        if not error:
            memory.forget_sitemaps(watch, reading.sitemaps)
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
        if watch.held:
            wait = min(wait, sending.period_end(watch.cap_period) - now)
        lease.update(
            running=False,
            error=error,
            failing_since=failing_since,
            held_reason=held_reason,
            checked_at=now,
            due_at=now if watch.run_again else now + wait,
        )
