"""What follows a handover: other engines are told, and the index status is looked into.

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
from providers import engines, index_status, inspections
from providers.adapter import Action
from providers.models import AwaitedReport, FollowUp, Notice
from providers.reach import Reach, base_among
from providers.routing import Route

TASK = "follow_up"
NOTIFY_TASK = "notify"


def note(
    route: Route,
    action: str,
    name: str,
    state: Mapping[str, Any],
    *,
    taken: list[str],
    done: list[str],
    told: int,
) -> None:
    """`taken`: the provider has these for the first time. `done`: they have now succeeded.

    `told` are the engines that other providers have told of them already.
    """
    taken, done = taken if route.notifies else [], done if route.tracks else []
    if taken or done:
        ids = {"account_id": route.account_id, "provider_id": route.provider_id}
        FollowUp.objects.create(
            **ids, action=action, name=name, state=state, taken=taken, done=done, told=told
        )
        tasks.wake(TASK)


def _arrange_all(lease: Lease[FollowUp]) -> None:
    reach = Reach(lease.job.account_id)
    for item in lease.jobs:
        with transaction.atomic():
            lease.of(item).delete()
            _arrange(item, reach)


def _arrange(item: FollowUp, reach: Reach) -> None:
    _queue_notices(item, reach)
    if item.action == Action.DELETE:
        index_status.forget(item.account_id, item.done)
    elif item.done:
        if pages := inspections.inspectable(reach, item.done):
            index_status.schedule(item.account_id, pages)
        if wait := item.provider.adapter_class.report_after:
            AwaitedReport.objects.create(
                account_id=item.account_id,
                provider_id=item.provider_id,
                name=item.name,
                state=item.state,
                urls=item.done,
                due_at=timezone.now() + wait,
            )


def _queue_notices(item: FollowUp, reach: Reach) -> None:
    origins = set(map(origin_of, item.taken))
    reach.load(map(host_of, origins))
    bases = {origin: reach.bases(origin) for origin in origins}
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
        for provider_id in _to_tell(reach, base, item)
    ):
        tasks.wake(NOTIFY_TASK)


def _to_tell(reach: Reach, base: str, item: FollowUp) -> list[int]:
    """An engine that goes by credential hears of a URL once, through the first of them."""
    chosen: dict[object, int] = {item.provider.kind: item.provider_id}
    for candidate in reach.candidates(base, item.action):
        offer = candidate.offer
        if offer.also_notify and not offer.adapter.bills and engines.less(offer.reaches, item.told):
            chosen.setdefault(offer.kind if offer.adapter.needs_site else offer.id, offer.id)
    return [provider_id for provider_id in chosen.values() if provider_id != item.provider_id]


# One at a time for an account, so that a removal is not overtaken by the update before it.
ARRANGING = Kind(TASK, FollowUp.objects.all, _arrange_all, threads=4, share=1, batch=20)
