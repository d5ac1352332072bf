"""One attempt at one message: call the receiver, and record what happened."""

import random
import time
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Case, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from core.http import outbound
from core.http.headers import retry_after
from core.jobs.leases import Lease, LeaseLost
from core.jobs.runner import Kind
from webhooks import disabling
from webhooks.events import SEND_TASK
from webhooks.models import Attempt, Endpoint, EndpointState, Message, MessageStatus
from webhooks.signing import signed_headers

TIMEOUT_SECONDS = 15
LEASE_SECONDS = 60
CALLS_PER_ENDPOINT = 4
DEAD_AFTER = timedelta(days=3)
HOUR = 3600
# The standard's schedule: ten attempts in a little over three days.
GAPS = (5, 300, 1800, 2 * HOUR, 5 * HOUR, 10 * HOUR, 14 * HOUR, 20 * HOUR, 24 * HOUR)
JITTER = 0.1
MAX_ANSWER_BYTES = 2**20
LOGGED_ANSWER_BYTES = 500
UNNAMED_AGENT = "Webhooks/1.0"


def send(lease: Lease[Message]) -> None:
    message = lease.job
    attempt = Attempt(message=message, started_at=timezone.now())
    headers = signed_headers(message.endpoint, message, attempt.started_at)
    if message.endpoint.account.reseller_id:  # It knows the service by its reseller's name.
        headers["User-Agent"] = UNNAMED_AGENT
    asked_wait, start = 0.0, time.monotonic()
    try:
        reply = outbound.call(
            "POST",
            message.endpoint.url,
            seconds=TIMEOUT_SECONDS,
            headers=headers,
            body=message.body.encode(),
            max_bytes=MAX_ANSWER_BYTES,
        )
    except outbound.CallFailed as failure:
        attempt.detail = f"The call failed: {failure}."
    else:
        attempt.http_status = reply.status
        attempt.detail = (
            reply.body[:LOGGED_ANSWER_BYTES].replace(b"\0", b"").decode(errors="replace")
        )
        asked_wait = retry_after(reply.headers, GAPS[-1])
    attempt.milliseconds = round((time.monotonic() - start) * 1000)
    status, due_at = _next_step(message, attempt, asked_wait, now := timezone.now())
    with transaction.atomic():
        state = _record(message.endpoint, attempt, now, gave_up=status == MessageStatus.FAILED)
        # If the lease has gone, or the message was resent meanwhile, the newer attempt decides.
        with suppress(LeaseLost):
            lease.release(due_at, status=status, tries=message.tries + 1)
        attempt.save()
        if state:
            disabling.disable(message.endpoint, state)


def _record(
    endpoint: Endpoint, attempt: Attempt, now: datetime, *, gave_up: bool
) -> EndpointState | None:
    """Return the state that the attempt disables the endpoint in, if it does."""
    row = Endpoint.objects.filter(pk=endpoint.pk)
    failing_since = None if attempt.succeeded else Coalesce("failing_since", Value(now))
    row.update(last_attempt_at=now, failing_since=failing_since)
    if attempt.http_status == 410:
        return EndpointState.GONE
    if gave_up and row.filter(failing_since__lte=now - DEAD_AFTER).exists():
        return EndpointState.DEAD
    return None


def _next_step(
    message: Message, attempt: Attempt, asked_wait: float, now: datetime
) -> tuple[MessageStatus, datetime | None]:
    if attempt.succeeded:
        return MessageStatus.DELIVERED, None
    if attempt.http_status == 410 or message.tries >= len(GAPS):
        return MessageStatus.FAILED, None
    wait = max(GAPS[message.tries] * random.uniform(1, 1 + JITTER), asked_wait)
    return MessageStatus.PENDING, now + timedelta(seconds=wait)


SENDING = Kind(
    SEND_TASK,
    lambda: Message.objects.filter(endpoint__state=EndpointState.ENABLED).select_related(
        "endpoint__account"
    ),
    send,
    threads=128,
    share=32,
    account="endpoint__account",
    line="endpoint",
    width=Case(When(endpoint__failing_since=None, then=CALLS_PER_ENDPOINT), default=1),
    least_lease_seconds=LEASE_SECONDS,
)
