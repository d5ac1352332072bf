"""Stripe's events: those that it sends, and those that we fetch in case they were lost."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID

import orjson
from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from accounts import alerts
from billing.models import CatchUp, Purchase
from billing.payments import schedule, stripe_api
from core import options
from core.errors import MalformedRequest
from core.jobs.leases import Lease
from core.jobs.runner import Kind

TYPES = [
    "checkout.session.completed",
    "checkout.session.async_payment_succeeded",
    "checkout.session.async_payment_failed",
    "checkout.session.expired",
    "invoice.paid",
    "charge.refunded",
    "refund.updated",
    "refund.failed",
    "charge.dispute.created",
    "charge.dispute.updated",
    "charge.dispute.closed",
]
OVERLAP = timedelta(minutes=10)  # For clocks that differ, and events that are listed late.
STRIPE_KEEPS = timedelta(days=29)
POLLS_APART = 10


def receive(body: bytes, signature: str) -> None:
    stripe_api.check_signature(body, signature)
    try:
        subject = dict(orjson.loads(body)["data"]["object"])
    except (ValueError, KeyError, TypeError):
        raise MalformedRequest("This is not an event with `data.object`.") from None
    _notice(subject)


def _notice(subject: Mapping[str, Any]) -> None:
    """The operator's Stripe account may sell other things too; those events match nothing."""
    metadata = subject.get("metadata") or {}
    if token := _token(metadata):
        known = schedule.look_at(Purchase.objects.filter(token=token))
        is_paid = "paid" in (subject.get("payment_status"), subject.get("status"))
        if is_paid and not known and metadata.get(stripe_api.SITE) == stripe_api.site():
            alerts.alert(
                f"stripe {token}",
                "A payment at Stripe matches no purchase",
                f"{subject.get('id')} was paid, but its purchase is not in the database, as happens"
                " after a restore. Find the payer at Stripe, and add the credits or refund it.",
            )
    elif isinstance(payment_id := subject.get("payment_intent"), str) and payment_id:
        schedule.look_at(Purchase.objects.filter(payment_id=payment_id))


def _token(metadata: Mapping[str, Any]) -> UUID | None:
    try:
        return UUID(str(metadata.get(stripe_api.TOKEN)))
    except ValueError:
        return None


def _catch_up(lease: Lease[CatchUp]) -> None:
    began, since = timezone.now(), lease.job.read_until - OVERLAP
    wait = max(1, POLLS_APART * options.current().poll_seconds)
    try:
        with stripe_api.calling() as stripe:
            created = int(since.timestamp())
            found = stripe.v1.events.list(
                {"types": TYPES, "created": {"gte": created}, "limit": 100}
            )
            for event in found.auto_paging_iter():
                _notice(event.to_dict()["data"]["object"])
                lease.pulse()
    except stripe_api.Unavailable:
        lease.release(wait)
        return
    if since < began - STRIPE_KEEPS:
        schedule.look_at(Purchase.objects.exclude(payment_id=""))
    lease.release(wait, read_until=began)


def _job() -> QuerySet[CatchUp]:
    return CatchUp.objects.all() if settings.STRIPE_KEY else CatchUp.objects.none()


CATCHING_UP = Kind("billing.catch_up", _job, _catch_up, threads=1, share=1, account=None)
