"""Idempotency keys for forms, which bring none: the same list is charged once, unless asked for."""

from core.urls import trim
from submissions.models import Batch
from submissions.orders import Order


def key_for(order: Order, repeating: int = 0) -> str:
    """`repeating` is the id of the batch that the sender knowingly repeats."""
    # Only letters and digits, which every collation keeps in one range.
    return f"form{order.fingerprint(list(map(trim, order.entries)))}{repeating:019}"


def latest(account_id: int, order: Order) -> Batch | None:
    keys = (key_for(order), key_for(order, 10**19 - 1))
    sent = Batch.objects.filter(
        account_id=account_id, idempotency_key__gt="", idempotency_key__range=keys
    )
    return sent.order_by("idempotency_key").last()
