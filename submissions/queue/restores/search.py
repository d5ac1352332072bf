"""Asking each paid provider for the jobs that it was sent since the backup."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta
from functools import partial
from itertools import count
from typing import Any, TypeVar
from uuid import UUID

from django.db import transaction

from accounts.models import Charge, Purpose
from core.db import sql
from core.errors import Refusal
from core.jobs import tasks
from providers.adapters.http import Stop
from providers.models import Provider
from providers.monitoring.alerting import in_plain_words
from providers.past_jobs import ListsJobs, PastJob
from providers.registry import adapter_class
from submissions.models import Delivery, Restore
from submissions.queue import delivery_names
from submissions.queue.restores.adoption import adopt

# A delivery is named before its claim commits, so one named just before the backup may be absent.
MARGIN = timedelta(minutes=10)
RECENT_DELIVERIES = 10_000
CALL_SECONDS = 60
MAX_FAULTS = 5
# Of a provider's calls a minute: this share goes at once, and as much again is left unused.
BURST_SHARE = 0.2
NO_LIST = "It cannot list its jobs."
NOT_WHOLE = "It does not list all the URLs of its newest jobs yet."
STILL_QUEUEING = "The running service must first queue the imports and crawls that were paid for."
UNDATED = "Nothing says whether its jobs from release 0.1.0 were made before or after the backup."

Answer = TypeVar("Answer")


@dataclass
class Findings:
    """At one provider. Stored in `Restore.findings`, by its id."""

    urls: int = 0
    read: list[str] = field(default_factory=list)  # Jobs, which a further search passes over.
    complete: bool = False
    problem: str = ""


class Unfinished(Exception):
    pass


def run(restore: Restore, pulse: Callable[[], None] = lambda: None) -> bool:
    """Say whether every provider was searched to the end. `pulse` is called before each call."""
    complete = [_Search(restore, provider, pulse).run() for provider in _paid_providers()]
    return all(complete)


def describe(restore: Restore) -> Iterator[str]:
    providers = _paid_providers()
    if not providers:
        yield "The backup has no paid provider, so there is nothing to search."
    for provider in providers:
        found = _findings(restore, provider)
        has = f"{found.urls:,} of the queued URLs, which will not be sent again"
        if found.complete:
            yield f"{provider}: searched. It has {has}."
        elif found.problem:
            yield f"{provider}: the search is not complete. {found.problem} So far it has {has}."
        elif found.read:
            yield f"{provider}: being searched. So far it has {has}."
        else:
            yield f"{provider}: not searched yet."


def _paid_providers() -> list[Provider]:
    def bills(kind: str) -> bool:
        try:
            return adapter_class(kind).bills
        except Refusal:  # Not installed, so nothing more can go to it.
            return False

    return [provider for provider in Provider.objects.filter(retired=False) if bills(provider.kind)]


def _is_still_queueing(restore: Restore) -> bool:
    """URLs that are paid for, but are no rows yet, may have gone out since the backup too."""
    holds = Charge.objects.filter(is_open=True, created_at__lte=restore.created_at)
    return holds.filter(payer__is_active=True).exclude(purpose=Purpose.CRAWL).exists()


def _findings(restore: Restore, provider: Provider) -> Findings:
    stored = Restore.objects.filter(pk=restore.pk).values_list("findings", flat=True).first() or {}
    return Findings(**stored.get(str(provider.pk), {}))


class _Search:
    def __init__(self, restore: Restore, provider: Provider, pulse: Callable[[], None]) -> None:
        self.restore, self.provider, self.pulse = restore, provider, pulse
        self.started = time.monotonic()

    def run(self) -> bool:
        try:
            if not isinstance(adapter := self.provider.connect(), ListsJobs):
                raise Unfinished(NO_LIST)
            if _is_still_queueing(self.restore):
                raise Unfinished(STILL_QUEUEING)
            self.adapter = adapter
            self._read_jobs()
        except Unfinished as problem:
            self._note(complete=False, problem=str(problem))
            return False
        self._note(complete=True, problem="")
        return True

    def _read_jobs(self) -> None:
        jobs, problems = self._jobs_since_backup()
        read = set(_findings(self.restore, self.provider).read)
        for job in reversed(jobs):
            if job.id in read:
                continue
            if len(problems) >= MAX_FAULTS:
                break
            try:
                contents = self._ask(partial(self.adapter.contents, job))
                if contents is None:
                    raise Unfinished(NOT_WHOLE)
            except Unfinished as problem:
                problems.append(str(problem))
                continue
            with transaction.atomic():
                # The lock keeps two searches, and a release, from crossing.
                if not (found := self._locked_findings()):
                    return
                if job.id not in found.read:
                    urls = adopt(self.provider, job, contents, self.restore)
                    self._note(urls=found.urls + urls, read=[*found.read, job.id])
        if problems:
            raise Unfinished(problems[0])

    def _jobs_since_backup(self) -> tuple[list[PastJob], list[str]]:
        """Newest first, with any problem. An undated one counts if it is newer than a known job."""
        names, job_ids = self._known()
        jobs: dict[str, PastJob] = {}
        for job in self._listed():
            made_at = job.made_at or (delivery_names.made_at(job.name) if job.name else None)
            if job.id in job_ids or (made_at and made_at < self.restore.backed_up_at - MARGIN):
                return list(jobs.values()), []
            if job.name not in names:
                jobs[job.id] = replace(job, made_at=made_at)
        dated = [job for job in jobs.values() if job.made_at]
        return dated, [UNDATED] if len(dated) < len(jobs) else []

    def _known(self) -> tuple[set[UUID], set[str]]:
        """The backup's latest deliveries: their names, and the ids of the jobs that they had."""
        latest = Delivery.objects.filter(
            provider=self.provider, pk__lte=self.restore.last_delivery_id
        ).order_by("-pk")
        known = list(latest.values_list("name", "state")[:RECENT_DELIVERIES])
        return {name for name, _ in known}, {self.adapter.job_id(state) for _, state in known}

    def _listed(self) -> Iterator[PastJob]:
        for page in count():
            jobs, more = self._ask(partial(self.adapter.past_jobs, page))
            yield from jobs
            if not more:
                return

    def _ask(self, question: Callable[[float], Answer]) -> Answer:
        sql.release()
        tasks.stopping.wait(self._seconds_ahead_of_rate())
        self.pulse()
        sql.release()
        try:
            return question(time.monotonic() + CALL_SECONDS)
        except Stop as stop:
            raise Unfinished(f"{in_plain_words(stop.outcome.detail).rstrip('.')}.") from None

    def _seconds_ahead_of_rate(self) -> float:
        if not (rate := self.provider.calls_per_minute or self.adapter.calls_per_minute):
            return 0
        minutes = (self.adapter.calls_made / rate - BURST_SHARE) / (1 - 2 * BURST_SHARE)
        return max(0, self.started + 60 * minutes - time.monotonic())

    def _locked_findings(self) -> Findings | None:
        held = Restore.objects.filter(pk=self.restore.pk, released_at=None)
        return _findings(self.restore, self.provider) if held.select_for_update() else None

    @transaction.atomic
    def _note(self, **changes: Any) -> None:
        if found := self._locked_findings():
            restore = Restore.objects.get(pk=self.restore.pk)
            restore.findings[str(self.provider.pk)] = asdict(replace(found, **changes))
            restore.save(update_fields=["findings"])
