"""One round of a standing order: read its sitemaps, look at pages, send the news, plan the next."""

from datetime import datetime, timedelta
from enum import IntEnum
from typing import Any

from django.db.models import F, Min
from django.utils import timezone

from accounts.free_allowance import fetches, storage
from core import periods
from core.jobs.leases import Interrupted, Lease
from core.jobs.runner import Kind
from imports.preview import storable
from providers.connections import proof
from sites import recording
from sites.models import IndexedHost, Site
from watches import incidents, sending
from watches.finding import schedule, site_wide, unindexed
from watches.finding.looks import Looks
from watches.finding.memory import Memory
from watches.finding.site_pages import SitePages
from watches.finding.sitemaps import Reading
from watches.models import Outcome, Round, Stage, Trouble, Watch
from watches.queue import entries, jumps, outcomes
from watches.telling import alerts

TASK = "imports.watch"
MAX_ATTEMPTS = 3
# After a failure it tries again this soon, then waits as long as it has been failing.
FIRST_RETRY = timedelta(minutes=15)


class Step(IntEnum):
    """A later slice goes on with the step at which one stopped."""

    BEGIN = 0
    READ = 1
    LOOK = 2
    CHOOSE = 3
    SEND = 4


def _run(lease: Lease[Watch]) -> None:
    """A round that a crash cut short is taken up again: what it stored is not news twice."""
    with lease.transaction():
        round, _ = lease.job.rounds.get_or_create(status=Outcome.RUNNING)
        row = Round.objects.filter(pk=round.pk)
        row.update(attempts=F("attempts") + 1)
    work = _Work(lease, round)
    try:
        if round.attempts >= MAX_ATTEMPTS:
            work.error = work.held_reason = "The round failed on our side several times."
        elif work.lacks_proof:
            work.error = work.held_reason = proof.NEEDED
        else:
            work.run()
        _finish(work)
    except Interrupted:
        with lease.transaction():
            row.update(attempts=round.attempts, bookmark=work.bookmark())
            lease.release()


class _Work:
    def __init__(self, lease: Lease[Watch], round: Round) -> None:
        self.lease, self.watch, self.round = lease, lease.job, round
        self.site: Site | None = self.watch.site
        self.step = Step(round.bookmark.get("step", Step.BEGIN))
        self.error = self.held_reason = ""
        self.lacks_proof, self.site_pages = False, None
        if self.site:
            unproved = not proof.holds(self.watch.account_id, self.site.host)
            self.lacks_proof = unproved and not self.watch.account.sandbox
            self.site_pages = SitePages(lease, round, self.site.host, on_trial=unproved)
            self.site_pages.warnings |= round.bookmark.get("warnings", {})
        room = storage.Room(self.watch.account_id)
        self.reading = Reading(lease, round, self.site_pages or Memory(lease, round, room), room)
        self.looks = Looks(lease, round, self.site_pages)
        self.read_so_far = self.reading.bookmark()

    @property
    def home(self) -> str:
        return f"{self.site.origin}/" if self.site else ""

    @property
    def outage(self) -> str:
        problem = next(iter(self.looks.down.values()), "") if self.site else ""
        return problem and f"The site does not answer: {problem}."

    def bookmark(self) -> dict[str, Any]:
        warnings = self.site_pages.warnings if self.site_pages else {}
        looks = self.looks.bookmark()
        return self.read_so_far | {"step": self.step, "looks": looks, "warnings": warnings}

    def run(self) -> None:
        steps = (self._begin, self._read, self._look, self._choose)
        if self.round.attempts and self.site_pages and self.watch.counting_links:
            self.site_pages.restart_count()
            self.step = min(self.step, Step.READ)
        while self.step < Step.SEND:
            steps[self.step]()
            self.step = Step(self.step + 1)
        self.held_reason = self.outage or sending.send_waiting(self.lease, self.round, self.looks)

    def _begin(self) -> None:
        outcomes.follow(self.lease)
        if self.watch.look_again:
            schedule.bring_forward(self.lease, timezone.now(), self.watch.fetch_budget)
            self.lease.renew(look_again=False)

    def _read(self) -> None:
        self.reading.run()
        self.read_so_far = self.reading.bookmark()
        if self.reading.walk.waiting:
            raise Interrupted
        if self.site_pages:
            try:
                self.site_pages.start_at(self.home)
            except storage.StorageFull as refusal:
                self.site_pages.warnings["storage"] = refusal.message

    def _look(self) -> None:
        self.looks.at_those_due()
        if self.site_pages and not self.looks.down and self.site_pages.adopt_strays(self.home):
            self.looks.at_those_due()
        if self.site_pages and not self.looks.down:
            self.site_pages.finish_count(self.home)
            if self.looks.content_changed:
                recording.duplicates(IndexedHost.objects.get(pk=self.watch.host_id))

    def _choose(self) -> None:
        watch = self.watch
        had_news = watch.rounds.filter(pk__lt=self.round.pk, new__gt=0).exists()
        expected = watch.submit_existing and not had_news and not watch.batches.exists()
        jumps.judge(self.lease, self.round, self.reading.listed, expected=expected)
        if self.site_pages and watch.sends and (warning := unindexed.queue(self.lease)):
            self.site_pages.warnings["google"] = warning

    def warnings(self) -> list[str]:
        of_site = self.site_pages.warnings.values() if self.site_pages else ()
        down = {} if self.site else self.looks.down
        more = [
            *of_site,
            *(f"{origin} does not answer: {problem}." for origin, problem in [*down.items()][:10]),
            self.looks.stopped_by,
        ]
        return [*self.reading.report.fields()["warnings"], *(storable(w, 3000) for w in more if w)]


def _finish(work: _Work) -> None:
    lease, round, reading, now = work.lease, work.round, work.reading, timezone.now()
    failure = work.error or work.outage or reading.error
    error = storable(failure or reading.first_problem, 3000)
    # Monitoring goes on by links and by the pages that it knows, whatever its sitemaps do.
    failed = failure and not (work.site and failure == reading.error and work.looks.causes)
    status = Outcome.FAILED if failed else Outcome.PARTIAL if error else Outcome.COMPLETED
    with lease.transaction():
        watch = Watch.objects.get(pk=lease.job.pk)
        Round.objects.filter(pk=round.pk).update(
            status=status,
            listed=reading.listed,
            held=watch.held,
            error=error,
            warnings=work.warnings(),
            bookmark={},
            ended_at=now,
        )
        jumps.recount(watch)
        previous = watch.rounds.filter(pk__lt=round.pk).order_by("-pk").first()
        # Told once, and again if a watch that failed in part now fails altogether.
        worse = status == Outcome.FAILED and previous and previous.status == Outcome.PARTIAL
        if work.site:
            _note_incidents(work)
        elif error and (worse or not watch.failing_since):
            alerts.watch_failed(watch, status, error)
        failing_since = (watch.failing_since or now) if error else None
        # While it waits for the allowance to grow, its tries leave no round.
        if (
            reading.out_of_fetches
            and previous
            and previous.error == error
            and not reading.walk.read
        ):
            Round.objects.filter(pk=round.pk, submitted=0, skipped=0, max_cost=None).delete()
        lease.release(
            now if watch.run_again else _next_round(work, watch, failing_since),
            running=False,
            run_again=False,
            error=error,
            failing_since=failing_since,
            checked_at=now,
            **sending.standing(watch, work.held_reason),
        )


def _note_incidents(work: _Work) -> None:
    watch, reading = work.watch, work.reading
    incidents.note(watch, Trouble.UNPROVED, proof.NEEDED if work.lacks_proof else "")
    if work.error or reading.out_of_fetches:
        return
    if work.outage or work.looks.causes:
        incidents.note(watch, Trouble.DOWN, storable(work.outage, 3000))
    if not work.outage:
        incidents.note(
            watch, Trouble.SITEMAP, storable(reading.error or reading.first_problem, 3000)
        )
        site_wide.note(watch, work.home, work.looks.causes)


def _next_round(work: _Work, watch: Watch, failing_since: datetime | None) -> datetime:
    now = timezone.now()
    times = [now + timedelta(minutes=watch.interval_minutes)]
    if failing_since:
        times.append(now + max(FIRST_RETRY, now - failing_since))
    if work.reading.out_of_fetches or work.looks.goes_on_soon:
        times.append(now + FIRST_RETRY)
    if work.reading.out_of_fetches or work.looks.stopped_by:
        times.append(fetches.renews_at())
    if watch.held and entries.at(watch, Stage.READY).exists():
        # A named key's cap renews at the start of some day.
        times.append(periods.end("day" if watch.key_id else watch.cap_period))
    if retry := outcomes.delayed(watch).aggregate(first=Min("not_before"))["first"]:
        times.append(max(retry, now + schedule.SOONEST))
    return min(times)


WATCHING = Kind(
    TASK,
    lambda: Watch.objects.filter(account__is_active=True),
    _run,
    threads=32,
    share=8,
    on_claim={"running": True},
    turn_seconds=3,
)
