"""What an account does with its endpoints and their messages."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts import activity, ledger
from accounts.access.tenants import slow_request
from accounts.free_allowance import fetches, storage
from accounts.models import Account, Role
from core import urls
from core.db.paging import owned_by
from core.encryption import encrypt
from core.errors import NotFound, Refusal
from core.http import addresses
from core.jobs import tasks
from core.jobs.leases import FREE
from core.money import MAX_AMOUNT
from webhooks import footprint
from webhooks.events import SEND_TASK, queue_messages
from webhooks.models import Endpoint, EndpointState, EventType, Message, MessageStatus
from webhooks.signing import new_secret

MAX_ENDPOINTS = 20
MAX_WAITING_TESTS = 10
MAX_ATTEMPTS = 100
ROTATION_OVERLAP = timedelta(hours=24)
SUBSCRIBABLE = [event for event in EventType if event != EventType.TEST]


def endpoints_of(account_id: int) -> QuerySet[Endpoint]:
    return Endpoint.objects.filter(account_id=account_id, deleted_at=None).order_by("pk")


def log_of(endpoint: Endpoint) -> QuerySet[Message]:
    return owned_by(Message.objects.prefetch_related("attempts"), "endpoint", endpoint.pk)


def failures_of(endpoint: Endpoint) -> QuerySet[Message]:
    """Those that were given up, and those that have failed so far."""
    retried = Q(status=MessageStatus.PENDING, tries__gt=0)
    return log_of(endpoint).filter(retried | Q(status=MessageStatus.FAILED))


def find_message(endpoint: Endpoint, message_id: int) -> Message:
    if message := endpoint.messages.filter(pk=message_id).first():
        return message
    raise NotFound("There is no such message.")


def create_endpoint(
    account: Account, url: str, actor: Account | None = None, **settings: Any
) -> Endpoint:
    """`settings` are those of `change_endpoint`."""
    endpoint = Endpoint(
        account=account,
        encrypted_secret=encrypt(new_secret()),
        **_checked(account, url, **settings),
    )
    with transaction.atomic():
        ledger.lock_payer(account.pk)
        fetches.take(account.pk)
        if endpoints_of(account.pk).count() >= MAX_ENDPOINTS:
            raise Refusal(f"An account can have at most {MAX_ENDPOINTS} webhook endpoints.")
        endpoint.save()
        activity.record(
            account, f"Added a webhook endpoint at {urls.host_of(endpoint.url)}", actor or account
        )
    return endpoint


def change_endpoint(endpoint: Endpoint, **settings: Any) -> None:
    """Takes any of `url`, `description`, `events`, `include_customers` and `enabled`."""
    fields = _checked(endpoint.account, **settings)
    if endpoint.state == EndpointState.DEAD and settings.get("enabled"):
        fields["failing_since"] = None  # It gets its three days again.
    _update(endpoint, **fields)
    tasks.wake(SEND_TASK)


def delete_endpoint(endpoint: Endpoint) -> None:
    _update(endpoint, state=EndpointState.DELETED, deleted_at=timezone.now())


def rotate_secret(endpoint: Endpoint) -> None:
    """For a day, messages carry a signature for the old secret too."""
    _update(
        endpoint,
        encrypted_secret=encrypt(new_secret()),
        encrypted_old_secret=endpoint.encrypted_secret,
        old_secret_expires_at=timezone.now() + ROTATION_OVERLAP,
    )


def send_test(endpoint: Endpoint) -> Message:
    _require_enabled(endpoint)
    waiting = endpoint.messages.filter(event=EventType.TEST, due_at__isnull=False, tries=0)
    if waiting.count() >= MAX_WAITING_TESTS:
        raise Refusal(f"{MAX_WAITING_TESTS} tests are still waiting to be sent to this endpoint.")
    fetches.require(endpoint.account_id)
    storage.require(endpoint.account_id, footprint.MESSAGE_BYTES)
    payload = {"endpoint_id": endpoint.pk}
    return queue_messages([endpoint.pk], endpoint.account_id, EventType.TEST, [payload])[0]


def resend(message: Message) -> None:
    """Send it now, under the same webhook-id, with a whole new round of retries."""
    _require_enabled(message.endpoint)
    if message.attempts.count() >= MAX_ATTEMPTS:
        raise Refusal(f"This message has had {MAX_ATTEMPTS} attempts, and cannot be resent.")
    fetches.take(message.endpoint.account_id)
    message.status, message.tries, message.due_at = MessageStatus.PENDING, 0, timezone.now()
    message.lease = FREE
    message.save(update_fields=["status", "tries", "due_at", "lease"])
    tasks.wake(SEND_TASK)


def set_low_balance_threshold(account: Account, threshold: int) -> None:
    if not 0 <= threshold <= MAX_AMOUNT:
        raise Refusal("The threshold cannot be negative.", field="low_balance_threshold")
    account.low_balance_threshold = threshold
    account.save(update_fields=["low_balance_threshold"])


def _require_enabled(endpoint: Endpoint) -> None:
    if not endpoint.enabled:
        raise Refusal("This endpoint is disabled. Enable it first.")


def _update(endpoint: Endpoint, **fields: Any) -> None:
    Endpoint.objects.filter(pk=endpoint.pk, deleted_at=None).update(**fields)
    endpoint.refresh_from_db()


def _checked(
    account: Account,
    url: str | None = None,
    events: Iterable[str] | None = None,
    enabled: bool | None = None,
    **fields: Any,
) -> dict[str, Any]:
    if fields.get("include_customers") and account.role != Role.RESELLER:
        raise Refusal("Only a reseller has customers.", field="include_customers")
    if url is not None:
        with slow_request(account.pk):
            fields["url"] = _checked_url(url)
    if events is not None:
        fields["events"] = sorted(set(events))
    if enabled is not None:
        fields["state"] = EndpointState.ENABLED if enabled else EndpointState.DISABLED
    return fields


def _checked_url(entry: str) -> str:
    """Sending checks the address again; this check is for a clear answer now."""
    try:
        url = urls.normalize(urls.trim(entry))
    except urls.InvalidUrl as error:
        raise Refusal(f"The URL is not valid. {error}", field="url") from None
    with suppress(OSError):  # The name may not have been published yet.
        try:
            addresses.resolve(urls.host_of(url))
        except addresses.PrivateAddress as error:
            raise Refusal(f"{error}, so it cannot receive webhooks.", field="url") from None
    return url
