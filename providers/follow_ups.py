"""What follows a provider request: other engines are told, and the index status is looked into.

Settling only notes the URLs, since it holds the locks that intake needs.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.utils import timezone

from core.jobs import tasks
from core.jobs.leases import Lease
from core.jobs.runner import Kind
from core.urls import host_of, origin_of
from providers import engines
from providers.adapter import Action
from providers.index_checks import inspections
from providers.models import AwaitedReport, FollowUp, Notice
from providers.routing.eligible_providers import EligibleProviders, base_among
from providers.routing.router import Route
from sites import index_status, inventory, recording

TASK = "follow_up"
NOTIFY_TASK = "notify"
PAGES_AT_ONCE = 1000


def note(
    route: Route,
    action: str,
    name: str,
    state: Mapping[str, Any],
    *,
    taken: list[str],
    done: list[str],
    told: int,
    reached: int,
) -> None:
    """`taken`: the provider has these for the first time. `done`: they have now succeeded.

    `told` are the engines that other providers have told of them already, and `reached` all
    that now know of `done`.
    """
    if not (taken or done):
        return
    # Each row's pages are written in one transaction. A provider that bills reports on a whole job.
    size = max(len(done), 1) if route.bills else PAGES_AT_ONCE
    FollowUp.objects.bulk_create(
        FollowUp(
            account_id=route.account_id,
            provider_id=route.provider_id,
            action=action,
            name=name,
            state=state,
            taken=[] if start else taken,
            done=done[start : start + size],
            told=told,
            reached=reached,
        )
        for start in range(0, max(len(done), 1), size)
    )
    tasks.wake(TASK)


def _arrange_all(lease: Lease[FollowUp]) -> None:
    eligible = EligibleProviders(lease.job.account_id)
    for item in lease.jobs:
        with transaction.atomic():
            lease.of(item).delete()
            _arrange(item, eligible)


def _arrange(item: FollowUp, eligible: EligibleProviders) -> None:
    _queue_notices(item, eligible)
    if item.action == Action.DELETE:
        recording.removal_sent(item.account_id, item.done, engines.in_words(item.reached))
    elif item.done:
        inspected = inspections.inspectable(eligible, item.done)
        _note_sent(item, inspected)
        index_status.schedule(item.account_id, inspected)
        if wait := item.provider.adapter_class.report_after:
            AwaitedReport.objects.create(
                account_id=item.account_id,
                provider_id=item.provider_id,
                name=item.name,
                state=item.state,
                urls=item.done,
                due_at=timezone.now() + wait,
            )


def _note_sent(item: FollowUp, inspected: list[str]) -> None:
    """On hosts whose pages the account keeps, and wherever an index status will follow."""
    hosts = set(map(host_of, item.done))
    if not item.provider.adapter_class.report_after:
        hosts = inventory.keeps(item.account_id, hosts).union(map(host_of, inspected))
    urls = [url for url in item.done if host_of(url) in hosts]
    recording.sent(item.account_id, urls, item.reached, engines.in_words(item.reached))


def _queue_notices(item: FollowUp, eligible: EligibleProviders) -> None:
    origins = set(map(origin_of, item.taken))
    eligible.load(map(host_of, origins))
    bases = {origin: eligible.bases(origin) for origin in origins}
    by_base: dict[str, list[str]] = defaultdict(list)
    for url in item.taken:
        by_base[base_among(bases[origin_of(url)], url)].append(url)
    now = timezone.now()
    shared = {
        "account_id": item.account_id,
        "action": item.action,
        "due_at": now,
        "created_at": now,
    }
    if Notice.objects.bulk_create(
        Notice(**shared, provider_id=provider_id, base=base, urls=urls)
        for base, urls in by_base.items()
        for provider_id in _to_tell(eligible, base, item)
    ):
        tasks.wake(NOTIFY_TASK)


def _to_tell(eligible: EligibleProviders, base: str, item: FollowUp) -> list[int]:
    """An engine that goes by credential hears of a URL once, through the first of them."""
    chosen: dict[object, int] = {item.provider.kind: item.provider_id}
    for candidate in eligible.candidates(base, item.action):
        provider = candidate.provider
        if (
            provider.also_notify
            and not provider.adapter.bills
            and engines.less(provider.reaches, item.told)
        ):
            chosen.setdefault(
                provider.kind if provider.adapter.needs_site else provider.id, provider.id
            )
    return [provider_id for provider_id in chosen.values() if provider_id != item.provider_id]


# One at a time for an account, so that a removal is not overtaken by the update before it.
ARRANGING = Kind(TASK, FollowUp.objects.all, _arrange_all, threads=4, share=1, batch=20)
