"""One attempt at one message: claim it under a lease, call the receiver, record what happened."""

import random
import time
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Value
from django.db.models.functions import Coalesce
from django.utils import timezone
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from core import outbound
from webhooks.models import Attempt, Endpoint, EndpointState, Message, MessageStatus
from webhooks.signing import signed_headers

TIMEOUT_SECONDS = 15
LEASE = timedelta(seconds=60)
HOUR = 3600
# The standard's schedule: ten attempts in a little over three days.
GAPS = (5, 300, 1800, 2 * HOUR, 5 * HOUR, 10 * HOUR, 14 * HOUR, 20 * HOUR, 24 * HOUR)
JITTER = 0.1
MAX_ANSWER_BYTES = 2**20
LOGGED_ANSWER_BYTES = 500


def send_next(endpoint_id: int) -> bool:
    """Attempt the endpoint's longest-waiting message. Return whether there was one."""
    message = _claim(endpoint_id)
    if message is None:
        return False
    attempt = Attempt(message=message, started_at=timezone.now())
    headers = signed_headers(message.endpoint, message, attempt.started_at)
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
        with suppress(InvalidHeader, ValueError, OverflowError):
            retry = Retry(retry_after_max=GAPS[-1])
            asked_wait = retry.parse_retry_after(reply.headers.get("Retry-After", "0"))
    attempt.milliseconds = round((time.monotonic() - start) * 1000)
    _record(message, attempt, asked_wait)
    return True


@transaction.atomic
def _claim(endpoint_id: int) -> Message | None:
    now = timezone.now()
    message = (
        Message.objects.select_for_update(skip_locked=True, no_key=True, of=["self"])
        .select_related("endpoint")
        .filter(endpoint_id=endpoint_id, endpoint__state=EndpointState.ENABLED, due_at__lte=now)
        .order_by("due_at")
        .first()
    )
    if message:
        message.due_at = now + LEASE
        message.save(update_fields=["due_at"])
    return message


@transaction.atomic
def _record(message: Message, attempt: Attempt, asked_wait: float) -> None:
    now = timezone.now()
    endpoint = Endpoint.objects.filter(pk=message.endpoint_id)
    failing_since = None if attempt.succeeded else Coalesce("failing_since", Value(now))
    endpoint.update(last_attempt_at=now, failing_since=failing_since)
    if attempt.http_status == 410:
        endpoint.filter(state=EndpointState.ENABLED, url=message.endpoint.url).update(
            state=EndpointState.GONE
        )
    status, due_at = _next_step(message, attempt, asked_wait, now)
    # If the lease has gone, or the message was resent meanwhile, the newer attempt decides.
    Message.objects.filter(pk=message.pk, due_at=message.due_at).update(
        status=status, due_at=due_at, tries=message.tries + 1
    )
    attempt.save()


def _next_step(
    message: Message, attempt: Attempt, asked_wait: float, now: datetime
) -> tuple[MessageStatus, datetime | None]:
    if attempt.succeeded:
        return MessageStatus.DELIVERED, None
    if attempt.http_status == 410 or message.tries >= len(GAPS):
        return MessageStatus.FAILED, None
    wait = max(GAPS[message.tries] * random.uniform(1, 1 + JITTER), asked_wait)
    return MessageStatus.PENDING, now + timedelta(seconds=wait)
