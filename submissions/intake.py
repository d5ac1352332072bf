"""The one way in for URLs."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts import ledger
from accounts.access import blocked_hosts
from accounts.access.hosts import Hosts
from accounts.ledger import Payer
from accounts.models import Purpose
from billing import prices
from core import options
from core.db import sql
from core.errors import Forbidden, IdempotencyConflict, Refusal
from core.jobs import tasks
from core.money import as_number, format_credits
from core.urls import host_of, origin_of, trim
from providers.routing import eligible_providers
from sites import index_status
from submissions import counters
from submissions.models import Status
from submissions.ordering import pricing, promises, screening
from submissions.ordering.orders import (
    BatchLimitExceeded,
    CostRose,
    NoValidUrls,
    Order,
    Preview,
    ProviderUnavailable,
    Receipt,
)
from submissions.ordering.pricing import Quote
from submissions.ordering.screening import Skipped
from submissions.queue import parcels
from submissions.queue.parcels import Packed
from submissions.reports import batches
from submissions.reports.batches import Summary

Enqueue = Callable[[list[Packed]], None]


def submit(
    account_id: int,
    order: Order,
    *,
    key_id: int | None = None,
    hold_id: int | None = None,
    enqueue: Enqueue = parcels.enqueue,
) -> Receipt:
    """Charge for the order's new URLs and queue them, or raise a refusal and do nothing.

    `key_id` is that of the named key whose hosts and cap the order keeps to.

    An order paid from a hold is part of a job that was accepted earlier, so the batch size
    options and the provider check do not apply to it. Lanes come last in the lock order, so
    several orders in one transaction gather their parcels through `enqueue`.
    """
    trimmed = list(map(trim, order.entries))
    if hold_id is None:
        check_size(trimmed)
    valid, invalid = _read(order, trimmed)
    hashes = screening.url_hashes(account_id, order.action, valid)
    fingerprint = order.fingerprint(trimmed) if order.idempotency_key else ""
    with transaction.atomic():
        # All the questions share one round trip, and all the writes share the commit's.
        providers = eligible_providers.ask(account_id)
        locked_payer = ledger.ask_to_lock(account_id, key_id)
        key = order.idempotency_key
        earlier = _ask_for_batch(account_id, key) if key else list
        unused_ids = sql.ask_for_ids(
            "accounts_charge", "submissions_batch", submissions_submission=len(hashes)
        )
        accepted, duplicates = _new_urls(account_id, order, valid, hashes, timezone.now())
        payer, now = locked_payer(), timezone.now()
        payer.hosts.require_urls(valid)
        if rows := earlier():
            return _replay(payer, fingerprint, *rows[0])
        eligible = providers()
        if hold_id is None:
            _check_open(payer, bool(eligible.providers))
        _check_accepted(accepted, invalid, duplicates, in_job=hold_id is not None)
        if order.engines and hold_id is None:
            promises.check_with(eligible, order.action, order.engines, accepted)
        if order.pace and hold_id is None:
            order = replace(order, pace=order.pace.fitted(len(accepted), now))
        charge_id, batch_id, first_id = unused_ids()
        quote = _pay(payer, order, accepted, eligible, hold_id, charge_id)
        owner = (batch_id, payer.id, payer.pool_id, hold_id or charge_id, order.name, first_id)
        sizes = (quote.unit_price, quote.size, quote.size)
        batch = Summary(*owner, *sizes, now, engines=order.engines, discount=quote.discount)
        packed = _pack(batch, order, accepted, eligible)
        _store_batch(batch, order, fingerprint, packed)
        _store_rows(batch, accepted, hashes, packed)
        _store_discounts(batch, quote)
        _queue(batch, order, quote, packed, enqueue)
    return Receipt(batch, payer.balance, False, invalid, duplicates)


def preview(account_id: int, order: Order) -> Preview:
    """What `submit` would make of the entries now. It stores nothing and refuses nothing."""
    valid, invalid = _read(order, list(map(trim, order.entries)))
    hashes = screening.url_hashes(account_id, order.action, valid)
    accepted, duplicates = _new_urls(account_id, order, valid, hashes, timezone.now())
    price_list = prices.of_account(account_id)
    eligible = eligible_providers.EligibleProviders(account_id)
    quote = pricing.quote(price_list, eligible, order.action, order.engines, accepted)
    return Preview(accepted, invalid, duplicates, quote.cost)


def check_preview(account_id: int, order: Order, shown: Preview, key_id: int | None = None) -> None:
    """Raise the refusal that `submit` would give, if any."""
    payer = ledger.lock_payer(account_id, key_id)
    check_open(payer)
    _check_accepted(shown.accepted, shown.invalid, shown.duplicates, in_job=False)
    promises.check(account_id, order.action, order.engines, shown.accepted)
    order.schedule(len(shown.accepted), timezone.now())
    _check_cost(order, shown.cost)
    ledger.require(payer, shown.cost)


def check_size(trimmed: list[str]) -> None:
    maximum = options.current().maximum_batch_size
    if len(trimmed) > maximum:
        raise BatchLimitExceeded(
            f"One request takes at most {maximum:,} entries; this has {len(trimmed):,}.",
            maximum_batch_size=maximum,
        )
    if not any(trimmed):
        raise Refusal("The list holds no URL.", field="urls")


def check_open(payer: Payer) -> None:
    """Whether this account can start anything at all."""
    _check_open(payer, eligible_providers.available(payer.id))


def _check_open(payer: Payer, has_provider: bool) -> None:
    if not payer.is_active:
        raise Forbidden("This account is suspended.")
    if not (payer.sandbox or has_provider):
        raise ProviderUnavailable("No indexing provider is active, so nothing was charged.")


def _ask_for_batch(account_id: int, idempotency_key: str) -> Callable[[], list[Any]]:
    return sql.ask(
        f"SELECT fingerprint, {batches.COLUMNS} FROM submissions_batch"
        " WHERE account_id = %s AND idempotency_key = %s AND idempotency_key > ''",
        [account_id, idempotency_key],
    )


def _replay(payer: Payer, fingerprint: str, stored_fingerprint: str, *columns: Any) -> Receipt:
    batch = Summary(*columns)
    if stored_fingerprint != fingerprint:
        raise IdempotencyConflict(
            "This Idempotency-Key belongs to a different request. Use a new key.",
            batch_id=batch.id,
            original_request_at=batch.created_at,
        )
    return Receipt(batch, payer.balance, replayed=True)


def _read(order: Order, trimmed: list[str]) -> tuple[list[str], list[Skipped]]:
    """A URL on a blocked host counts as invalid, and so does a page held back before paying."""
    valid, invalid = (
        (trimmed, []) if order.normalized else screening.read_entries(order.entries, trimmed)
    )
    if not (held_back := {**(order.held_back or {}), **blocked_hosts.current().among(valid)}):
        return valid, invalid
    unread = {skipped.text for skipped in invalid}
    read = [e for e, text in zip(order.entries, trimmed, strict=True) if text and e not in unread]
    pairs = zip(read, valid, strict=True)
    invalid += [Skipped(entry, held_back[url]) for entry, url in pairs if url in held_back]
    return [url for url in valid if url not in held_back], invalid


def _new_urls(
    account_id: int, order: Order, valid: list[str], hashes: dict[str, int], now: datetime
) -> tuple[list[str], list[Skipped]]:
    window = 0 if order.pass_duplicate_window else options.current().duplicate_window_seconds
    since = now - timedelta(0, window)
    known = screening.sent_before(
        account_id, hashes, since, order.skip_under_way, order.skip_sent_since
    )
    if order.skip_indexed:
        known |= dict.fromkeys(index_status.indexed_among(account_id, hashes), screening.INDEXED)
    return screening.drop_duplicates(valid, known)


def _check_accepted(
    accepted: list[str], invalid: list[Skipped], duplicates: list[Skipped], in_job: bool
) -> None:
    if not accepted:
        raise NoValidUrls(
            "Every entry is invalid or a duplicate.",
            invalid=[entry.text for entry in invalid],
            duplicates=[entry.text for entry in duplicates],
        )
    minimum = options.current().minimum_batch_size
    if len(accepted) < minimum and not in_job:
        raise Refusal(
            f"A batch needs at least {minimum:,} new, valid URLs; this has {len(accepted):,}.",
            field="urls",
            minimum_batch_size=minimum,
        )


def _pay(
    payer: Payer,
    order: Order,
    accepted: list[str],
    eligible: eligible_providers.EligibleProviders,
    hold_id: int | None,
    charge_id: int,
) -> Quote:
    """From the hold, or else by a new charge with this id."""
    count = len(accepted)
    priced = (prices.of_payer(payer), eligible, order.action, order.engines, accepted)
    if hold_id is not None:
        amount, price, used = sql.fetch_one(
            "SELECT amount, unit_price, (SELECT coalesce(sum(total), 0) FROM submissions_batch"
            " WHERE charge_id = c.id) FROM accounts_charge c"
            " WHERE id = %s AND payer_id = %s AND is_open",
            [hold_id, payer.id],
        )
        if (used + count) * price > amount:
            raise RuntimeError(f"Hold {hold_id} does not cover {count} more URLs")
        return pricing.quote(*priced, held_at=price)
    quote = pricing.quote(*priced)
    _check_cost(order, quote.cost)
    price, discount = quote.unit_price, quote.discount
    ledger.charge(payer, Purpose.BATCH, price, count, discount=discount, charge_id=charge_id)
    return quote


def _check_cost(order: Order, cost: int) -> None:
    if order.max_cost is not None and cost > order.max_cost:
        raise CostRose(
            f"The cost is now {format_credits(cost)} credits, more than was shown."
            " Nothing was charged; check it and confirm again.",
            field="max_cost",
            credit_cost=as_number(cost),
        )


def _store_batch(batch: Summary, order: Order, fingerprint: str, packed: list[Packed]) -> None:
    owner = (batch.id, batch.account_id, batch.pool_id, batch.charge_id, batch.name)
    sizes = (batch.first_id, batch.unit_price, batch.discount, batch.total, batch.queued)
    request = (batch.created_at, order.action.value, order.idempotency_key or "", fingerprint)
    pace = order.pace
    choices = (pace is not None, order.check_pages, order.engines, pace.daily_rate if pace else 0.0)
    hosts = Hosts(host_of(parcel.origin) for parcel in packed)
    sql.write(
        "INSERT INTO submissions_batch (id, account_id, pool_id, charge_id, name, first_id,"
        " unit_price, discount, total, queued, created_at, action, idempotency_key, fingerprint,"
        " paced, check_pages, engines, daily_rate, hosts, status)"
        f" VALUES ({'%s, ' * 19}'PENDING')",
        [*owner, *sizes, *request, *choices, hosts.text],
    )


def _pack(
    batch: Summary,
    order: Order,
    accepted: list[str],
    eligible: eligible_providers.EligibleProviders,
) -> list[Packed]:
    """A parcel for each origin and promise."""
    now, first_id = batch.created_at, batch.first_id
    ids_by_origin: dict[str, list[int]] = defaultdict(list)
    for row_id, origin in enumerate(map(origin_of, accepted), first_id):
        ids_by_origin[origin].append(row_id)
    owner = (batch.account_id, batch.id, order.action.value)
    packed = [
        Packed(*owner, origin, ids, now, now, promised=order.engines)
        for origin, ids in ids_by_origin.items()
    ]
    if order.engines:
        return packed
    return promises.make(eligible, packed, lambda row_id: accepted[row_id - first_id])


def _store_rows(
    batch: Summary, accepted: list[str], hashes: dict[str, int], packed: list[Packed]
) -> None:
    table, values = sql.table(
        url=("text", accepted), url_hash=("bigint", list(map(hashes.__getitem__, accepted)))
    )
    usual = max(packed, key=lambda parcel: len(parcel.ids)).promised
    shared = [batch.account_id, batch.pool_id, batch.id, batch.unit_price, usual]
    sql.write(
        "INSERT INTO submissions_submission (id, account_id, pool_id, batch_id, price, promised,"
        " submitted_at, updated_at, status, url, url_hash)"
        f" SELECT %s + position, %s, %s, %s, %s, %s, %s, %s, {Status.PENDING.value}, url, url_hash"
        f" FROM {table} AS t",
        [batch.first_id, *shared, batch.created_at, batch.created_at, *values],
    )
    promises.record([parcel for parcel in packed if parcel.promised != usual])


def _store_discounts(batch: Summary, quote: Quote) -> None:
    ids_by_price: dict[int, list[int]] = defaultdict(list)
    for position in quote.discounts:
        ids_by_price[quote.price_at(position)].append(batch.first_id + position)
    for price, ids in ids_by_price.items():
        sql.write(
            f"UPDATE submissions_submission SET price = %s WHERE id {sql.IN_INTEGERS}",
            [price, sql.integers(ids)],
        )


def _queue(
    batch: Summary, order: Order, quote: Quote, packed: list[Packed], enqueue: Enqueue
) -> None:
    now = batch.created_at
    usage: dict[tuple[date, str], counters.UsageChange] = {}
    for parcel in packed:
        ids, key = parcel.ids, (now.date(), host_of(parcel.origin))
        spent = len(ids) * quote.price_at(ids[0] - batch.first_id)
        change = counters.UsageChange(ids[0], ids[-1], len(ids), spent=spent)
        if usage.setdefault(key, change) is not change:
            usage[key].add(change)
    counters.add_to_status_counts(batch.account_id, batch.pool_id, {Status.PENDING: batch.total})
    counters.add_usage(batch.account_id, batch.pool_id, usage)
    if pace := order.pace:
        packed = [
            part._replace(due_at=due_at, since=due_at)
            for parcel in packed
            for due_at, part in parcels.split(
                parcel, lambda row_id: pace.due_at(row_id - batch.first_id, now)
            ).items()
        ]
    if order.check_pages:
        parcels.attach(packed, None)
    else:
        enqueue(packed)
        tasks.wake("deliver")
