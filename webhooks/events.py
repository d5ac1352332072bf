"""Events. Each is written in the transaction that makes it true, and sent after the commit."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson
from django.utils import timezone

from accounts.free_allowance import fetches
from core.api.responses import to_json
from core.db import sql
from core.jobs import tasks
from core.money import as_number
from webhooks.models import FREE_EVENTS, EndpointState, EventType, Message

__all__ = ["EventType", "emit"]

SEND_TASK = "webhooks.send"


def emit(account_id: int, event: EventType, payloads: Iterable[Mapping[str, Any]]) -> None:
    """Tell the account, and its reseller, of one event for each payload.

    A payload becomes the event's `data`, with `account_id` added; times may be datetimes.
    `payloads` is only read when somebody listens, so a generator that queries costs nothing
    otherwise. This takes no lock, so it can be called at any point of the lock order.
    """
    endpoints = sql.fetch_all(
        "SELECT id, CAST(events AS text) FROM webhooks_endpoint"
        " WHERE account_id IN (%s, (SELECT reseller_id FROM accounts_account WHERE id = %s))"
        f" AND (account_id = %s OR include_customers) AND state = '{EndpointState.ENABLED}'",
        [account_id] * 3,
    )
    listeners = [pk for pk, events in endpoints if event in (orjson.loads(events) or [event])]
    if listeners:
        queue_messages(listeners, account_id, event, payloads)


def queue_messages(
    endpoint_ids: Sequence[int],
    account_id: int,
    event: EventType,
    payloads: Iterable[Mapping[str, Any]],
) -> list[Message]:
    head = {"type": event.value, "timestamp": timezone.now()}
    bodies = [to_json({**head, "data": {"account_id": account_id, **data}}) for data in payloads]
    messages = Message.objects.bulk_create(
        Message(endpoint_id=endpoint_id, event=event, body=body.decode())
        for body in bodies
        for endpoint_id in endpoint_ids
    )
    if event in FREE_EVENTS:
        fetches.count(account_id, len(messages))
    tasks.wake(SEND_TASK)
    return messages


def report_low_balance(account_id: int, balance: int, threshold: int, **_: Any) -> None:
    figures = {"balance": as_number(balance), "threshold": as_number(threshold)}
    emit(account_id, EventType.BALANCE_LOW, [figures])
