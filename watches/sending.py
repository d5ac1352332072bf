"""Submits a watch's waiting URLs, as far as its cap and the balance allow."""

from contextlib import suppress
from itertools import islice

from django.db.models import F, QuerySet, Sum

from accounts import holds, ledger
from accounts.access.hosts import Hosts
from core import options, periods
from core.db import sql
from core.errors import Refusal
from core.jobs.leases import Interrupted, Lease
from core.money import format_credits
from providers.adapter import Action
from providers.routing.eligible_providers import EligibleProviders
from submissions import intake
from submissions.ordering import pricing, promises
from submissions.ordering.orders import NoValidUrls, Order
from watches.models import Round, Watch, WatchBatch, WatchedUrl


def spent(watch: Watch) -> int:
    """In this period, less refunds."""
    batches = WatchBatch.objects.filter(
        watch=watch, created_at__gte=periods.start(watch.cap_period)
    )
    net = F("batch__unit_price") * (F("batch__total") - F("batch__failed"))
    net -= F("batch__discount") - F("batch__failed_discount") + F("batch__rebated")
    return int(batches.aggregate(net=Sum(net, default=0))["net"])


def waits_for_a_hold(watch: Watch) -> bool:
    """Whether its URLs could go, were it not for credits that a running job has set aside."""
    price = options.current().url_price
    return (
        watch.spending_cap - spent(watch) >= price
        and holds.may_afford(watch.account_id, price, watch.key_id)
        and not holds.can_afford(watch.account_id, price, watch.key_id)
    )


def held_urls(watch: Watch) -> QuerySet[WatchedUrl]:
    return WatchedUrl.objects.filter(watch=watch, waiting__isnull=False)


def send_waiting(lease: Lease[Watch], round: Round) -> str:
    """Return why some URLs are still held back, if any are."""
    try:
        while True:
            with lease.transaction():
                # Read under the lock: its owner may have lowered the cap since the claim.
                watch = Watch.objects.get(pk=lease.job.pk)
                if not watch.held:
                    return ""
                _send_batch(watch, round)
            if lease.over():
                raise Interrupted
    except Refusal as refusal:
        return refusal.message


def _send_batch(watch: Watch, round: Round) -> None:
    settings = options.current()
    price = pricing.highest(watch.account_id, watch.engines)
    payer = ledger.lock_payer(watch.account_id, watch.key_id)
    if payer.budget and not payer.budget.works:
        raise Refusal(
            f"The key “{payer.budget.name}”, which made this watch, is revoked or has expired."
            " Save the watch to go on without it."
        )
    room = max(0, watch.spending_cap - spent(watch))
    if room < price:
        raise Refusal(
            f"The cap of {format_credits(watch.spending_cap)} credits a {watch.cap_period} is"
            " used up. Raise it, or wait until it renews."
        )
    holds.require(payer, price)
    count = settings.maximum_batch_size
    if price:
        count = min(count, min(room, payer.available) // price)
    urls = _next_urls(watch, count, payer.hosts)
    order = Order(
        list(urls.values()),
        name=watch.name,
        check_pages=watch.check_pages,
        engines=watch.engines,
        skip_under_way=True,
        max_cost=room,
    )
    submitted = 0
    with suppress(NoValidUrls):
        batch = intake.submit(watch.account_id, order, key_id=watch.key_id).batch
        submitted = batch.total
        WatchBatch.objects.create(
            batch_id=batch.id, watch=watch, round=round, created_at=batch.created_at
        )
    let_go(watch, list(urls))
    Round.objects.filter(pk=round.pk).update(
        submitted=F("submitted") + submitted, skipped=F("skipped") + len(urls) - submitted
    )


def _next_urls(watch: Watch, count: int, hosts: Hosts) -> dict[int, str]:
    """By id. Those that miss the watch's engines or hosts stay held, and hold up no others.

    When only they are left they are returned, and intake's refusal says why they wait.
    """
    in_turn = held_urls(watch).order_by("waiting", "waiting_since", "pk").values_list("pk", "url")
    if hosts and (allowed := in_turn.filter(url__regex=hosts.url_pattern)).exists():
        in_turn = allowed
    if not watch.engines:
        return dict(in_turn[:count])
    eligible = EligibleProviders(watch.account_id)
    rows, chosen = in_turn.iterator(), dict[int, str]()
    while len(chosen) < count and (piece := dict(islice(rows, 2000))):
        lost = set(promises.unreachable(eligible, Action.UPDATE, watch.engines, [*piece.values()]))
        chosen |= {key: url for key, url in piece.items() if url not in lost}
    return dict(islice(chosen.items(), count) if chosen else in_turn[:count])


def let_go(watch: Watch, ids: list[int]) -> None:
    """These waiting URLs wait no longer. The caller holds the watch's lock."""
    (size,) = sql.fetch_one(
        f"SELECT coalesce(sum(length(url)), 0) FROM imports_watchedurl WHERE id {sql.IN_INTEGERS}",
        [sql.integers(ids)],
    )
    count = sql.execute(
        "UPDATE imports_watchedurl SET waiting = NULL, waiting_since = NULL, url = ''"
        f" WHERE id {sql.IN_INTEGERS}",
        [sql.integers(ids)],
    )
    Watch.objects.filter(pk=watch.pk).update(
        held=F("held") - count, held_bytes=F("held_bytes") - size
    )
