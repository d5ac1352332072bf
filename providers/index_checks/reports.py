"""Fetching what a paid provider later reports about the URLs that it was given."""

import time
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from core.jobs.leases import Lease
from core.jobs.runner import Kind
from providers.adapter import Action, Handover, IndexReport, Outcome, Verdict
from providers.connections import checks
from providers.models import AwaitedReport, Provider
from providers.routing import router, usage_counters
from providers.routing.eligible_providers import counter_name
from providers.signals import report_ended
from sites import index_status

GIVE_UP_AFTER = timedelta(days=30)
AFTER_FAULT = timedelta(hours=6)
SOONEST = timedelta(minutes=1)
CALLS_PER_REPORT = 2
FAULT = IndexReport(Outcome(Verdict.RETRY, detail="The adapter raised"))


@transaction.atomic
def take_calls(provider: Provider) -> datetime | None:
    """Count the calls for one report or, if they do not fit in the rate, say when they will."""
    if limit := provider.calls_per_minute or provider.adapter_class.calls_per_minute:
        counter = counter_name(provider.kind, provider.pk, 0, provider.quota_holder)
        # Half of the rate is always left for deliveries.
        room = usage_counters.hold_rate(counter, max(1, limit // 2), timezone.now())
        if isinstance(room, datetime):
            return room
        usage_counters.use_rate(counter, CALLS_PER_REPORT, timezone.now())
    return None


def _fetch(lease: Lease[AwaitedReport]) -> None:
    awaited, provider = lease.job, lease.job.provider
    deadline = time.monotonic() + lease.seconds * router.SEND_SHARE_OF_LEASE
    if until := take_calls(provider):
        lease.release(until)
        return
    handover = Handover(awaited.name, awaited.urls, deadline, Action.UPDATE, state=awaited.state)
    report = checks.guarded(lambda: provider.connect().index_report(handover), FAULT)
    findings = {url: report.findings[url] for url in awaited.urls if url in report.findings}
    now = timezone.now()
    with transaction.atomic():
        index_status.store_report(awaited.account_id, findings)
        final = report.outcome.verdict in (Verdict.DONE, Verdict.REJECTED)
        if final or now > awaited.created_at + GIVE_UP_AFTER:
            lease.delete()
            pays = (
                provider.adapter_class.refunds_unindexed and report.outcome.verdict is Verdict.DONE
            )
            refunded = [url for url, found in findings.items() if pays and found.indexed is False]
            report_ended.send(AwaitedReport, awaited=awaited, refunded=refunded)
        else:
            lease.release(max(report.outcome.until or now + AFTER_FAULT, now + SOONEST))


FETCHING = Kind("fetch_index_reports", AwaitedReport.objects.all, _fetch, threads=8, share=1)
