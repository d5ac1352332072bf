"""The audit, run daily by one worker."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from accounts import alerts
from core import audit
from core.jobs import tasks
from core.jobs.leases import FREE, Interrupted, Lease
from core.jobs.runner import Kind
from crawlme.models import AuditSchedule

INTERVAL = timedelta(days=1)
# Also how soon an audit is run again when its worker died.
LEASE = timedelta(hours=1)
ALERT = "audit"
BREACHES_QUOTED = 20


def _schedule() -> QuerySet[AuditSchedule]:
    AuditSchedule.objects.get_or_create(pk=1, defaults={"due_at": timezone.now() + LEASE})
    return AuditSchedule.objects.all()


def _run(lease: Lease[AuditSchedule]) -> None:
    with connection.execute_wrapper(_unless_stopping):
        count, quoted = summarize(audit.breaches())
    with lease.transaction(lease=FREE):
        report(count, quoted)


def summarize(breaches: Iterable[str]) -> tuple[int, list[str]]:
    count, quoted = 0, []
    for count, breach in enumerate(breaches, 1):
        if count <= BREACHES_QUOTED:
            quoted.append(breach)
    return count, quoted


def report(count: int, quoted: list[str]) -> None:
    if count:
        message = "\n".join([*quoted, "", "Run `crawlme audit` for the whole list."])
        alerts.alert(ALERT, f"The audit failed. Breaches found: {count:,}.", message)
    else:
        alerts.clear(ALERT)
    now = timezone.now()
    result = {"due_at": now + INTERVAL, "finished_at": now, "breaches": count}
    AuditSchedule.objects.update_or_create(pk=1, defaults=result)


def _unless_stopping(execute: Callable[..., Any], *statement: Any) -> Any:
    if tasks.stopping.is_set():
        raise Interrupted
    return execute(*statement)


AUDITING = Kind(
    "crawlme.audit",
    _schedule,
    _run,
    threads=1,
    share=1,
    account=None,
    least_lease_seconds=LEASE.total_seconds(),
)
