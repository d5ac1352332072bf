"""API keys. Nothing here is cached, so a revoked key fails on the very next request."""

import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from django.db import OperationalError, transaction
from django.utils import timezone

from accounts import activity, ledger
from accounts.access.principals import Principal
from accounts.models import Account, ApiKey, Role
from core.db import sql
from core.errors import Forbidden, Refusal

LAST_USED_PRECISION = timedelta(minutes=1)


class Identity(NamedTuple):
    """Who a key stands for, and the terms on which its account uses the API."""

    principal: Principal
    api_access: bool
    rate_limit_per_minute: int | None


@transaction.atomic
def issue_key(account: Account, actor: Account | None = None) -> str:
    """Replace the account's key. The result cannot be read again."""
    key = f"uidx_{secrets.token_hex(24)}"
    fresh = {"digest": digest_of(key), "hint": key[-4:], "created_at": timezone.now()}
    _, first = ApiKey.objects.update_or_create(
        account=account, defaults={**fresh, "last_used_at": None}
    )
    activity.record(account, "Created an API key" if first else "Replaced the API key", actor)
    return key


@transaction.atomic
def replace_key(account: Account, seen: str, actor: Account) -> str:
    """Issue a key in place of the one whose `version` was seen, so that a resent form does not."""
    ledger.lock_payer(account.pk)
    if not account.api_access:
        raise Forbidden("API access is off for this account. Request it first.")
    _require_version(account, seen)
    return issue_key(account, actor)


@transaction.atomic
def revoke_seen_key(account: Account, seen: str, actor: Account) -> None:
    """Revoke the key whose `version` was seen, and never one that has taken its place."""
    ledger.lock_payer(account.pk)
    _require_version(account, seen)
    revoke_key(account, actor)


def _require_version(account: Account, seen: str) -> None:
    if version(ApiKey.objects.filter(account=account).first()) != seen:
        raise Refusal("The key has changed since that page was loaded, so it was left as it is.")


def version(key: ApiKey | None) -> str:
    return key.created_at.isoformat() if key else ""


@transaction.atomic
def revoke_key(account: Account, actor: Account | None = None) -> None:
    if ApiKey.objects.filter(account=account).delete()[0]:
        activity.record(account, "Revoked the API key", actor)


def identify(key: str) -> Identity | None:
    now, digest = timezone.now(), digest_of(key)
    row = sql.fetch_one(
        "SELECT a.id, a.role, a.balance, a.api_access, a.rate_limit_per_minute, k.last_used_at > %s"
        " FROM accounts_apikey k JOIN accounts_account a ON a.id = k.account_id"
        " WHERE k.digest = %s AND a.is_active",
        [now - LAST_USED_PRECISION, digest],
    )
    if row is None:
        return None
    account_id, role, balance, api_access, rate_limit, used_lately = row
    if not used_lately:
        with suppress(OperationalError):  # A full disk must not stop reading.
            ApiKey.objects.filter(digest=digest).update(last_used_at=now)
    return Identity(Principal(account_id, role == Role.RESELLER, balance), api_access, rate_limit)


def all_digests() -> frozenset[str]:
    return frozenset(ApiKey.objects.values_list("digest", flat=True))


def digest_of(key: str) -> str:
    # A key has 192 random bits, so it needs neither a salt nor a slow hash.
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
