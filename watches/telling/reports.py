"""Making monthly reports, and giving out and revoking their links."""

import secrets
from collections.abc import Iterable
from datetime import date, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.free_allowance import fetches
from core import periods
from core.errors import NotFound, Refusal
from core.jobs import tasks
from core.jobs.leases import FREE, Lease
from core.jobs.runner import Kind
from core.money import as_number
from sites.models import Site
from watches.telling import figures
from watches.telling.models import Report
from webhooks.events import EventType, emit

TASK = "watches.report"
MONTHS_BACK = 12  # History lasts 13 months.
KEPT_FOR = timedelta(days=3 * 366)


def months() -> list[date]:
    """Those that a report can be made for, from the present one back."""
    found = [periods.start("month").date()]
    while len(found) <= MONTHS_BACK:
        found.append(periods.month_before(found[-1]))
    return found


def order(site_ids: Iterable[int], month: date, **changes: bool) -> None:
    """A report that exists is made again, and keeps its link."""
    due = {"due_at": timezone.now(), "lease": FREE, **changes}
    Report.objects.bulk_create(
        [Report(site_id=site_id, month=month, **due) for site_id in site_ids],
        update_conflicts=True,
        unique_fields=["site", "month"],
        update_fields=list(due),
        batch_size=500,
    )
    tasks.wake(TASK)


@transaction.atomic
def ask_for(site: Site, month: date) -> None:
    if month not in months():
        raise Refusal(f"Choose this month, or one of the {MONTHS_BACK} before it.", field="month")
    fetches.take(site.account_id, 1)
    order([site.pk], month)


def find(site: Site, report_id: int) -> Report:
    if not (report := _made().filter(site=site, pk=report_id).first()):
        raise NotFound("There is no such report.")
    return report


def by_link(token: str) -> Report | None:
    return _made().filter(token=token, site__account__is_active=True).exclude(token="").first()


def share(report: Report) -> None:
    """Asked twice, it keeps the link that may have been copied already."""
    Report.objects.filter(pk=report.pk, token="").update(token=secrets.token_urlsafe(24))


def revoke(report: Report) -> None:
    Report.objects.filter(pk=report.pk).update(token="")


def _made() -> QuerySet[Report]:
    return Report.objects.exclude(made_at=None).select_related("site__account")


def _make(lease: Lease[Report]) -> None:
    report, site = lease.job, lease.job.site
    found = figures.of_month(site, report.month)
    is_news = found["is_whole"] and not report.figures.get("is_whole")
    with lease.transaction():
        lease.release(None, figures=found, made_at=timezone.now())
        if is_news:
            names = ("gained", "lost", "fixed", "sent", "indexed_afterwards", "median_days")
            data = {name: found[name] for name in names} | {
                "site_id": site.pk,
                "url": site.origin,
                "month": f"{report.month:%Y-%m}",
                "percent_indexed": found["share"],
                "spent": as_number(found["spent"]),
            }
            emit(site.account_id, EventType.REPORT_READY, [data])


REPORTING = Kind(
    TASK,
    Report.objects.all,
    _make,
    threads=2,
    share=1,
    account="site__account",
    least_lease_seconds=300,
)
