"""API keys. Nothing here is cached, so a revoked key fails on the very next request."""

import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from django.db import OperationalError, transaction
from django.utils import timezone

from accounts import activity, ledger
from accounts.access.hosts import Hosts
from accounts.access.principals import Principal
from accounts.models import Account, ApiKey, NamedKey, Role
from core.db import sql
from core.errors import Forbidden, Refusal

LAST_USED_PRECISION = timedelta(minutes=1)


class Identity(NamedTuple):
    """Who a key stands for, and the terms on which its account uses the API."""

    principal: Principal
    api_access: bool
    rate_limit_per_minute: int | None


def new_secret() -> str:
    return f"uidx_{secrets.token_hex(24)}"


@transaction.atomic
def issue_key(account: Account, actor: Account | None = None) -> str:
    """Replace the account's main key. The result cannot be read again."""
    key = new_secret()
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
    """For a key of either kind. It writes only when the key's last use is over a minute old."""
    now, digest = timezone.now(), digest_of(key)
    row = sql.fetch_one(
        "SELECT a.id, a.role, a.balance, a.api_access, a.rate_limit_per_minute,"
        " k.last_used_at > %s, k.id, k.scopes, k.hosts FROM ("
        "  SELECT account_id, last_used_at, CAST(NULL AS bigint) AS id, '' AS scopes, '' AS hosts"
        "  FROM accounts_apikey WHERE digest = %s"
        "  UNION ALL SELECT account_id, last_used_at, id, scopes, hosts FROM accounts_namedkey"
        "  WHERE digest = %s AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > %s)"
        "  LIMIT 1) AS k JOIN accounts_account a ON a.id = k.account_id WHERE a.is_active",
        [now - LAST_USED_PRECISION, digest, digest, now],
    )
    if row is None:
        return None
    account_id, role, balance, api_access, rate_limit, used_lately, key_id, scopes, hosts = row
    if not used_lately:
        with suppress(OperationalError):  # A full disk must not stop reading.
            (NamedKey if key_id else ApiKey).objects.filter(digest=digest).update(last_used_at=now)
    limits = (frozenset(scopes.split()), key_id, Hosts.stored(hosts)) if key_id else ()
    principal = Principal(account_id, role == Role.RESELLER, balance, *limits)
    return Identity(principal, api_access, rate_limit)


def all_digests() -> frozenset[str]:
    named = NamedKey.objects.filter(revoked_at=None).values_list("digest", flat=True)
    return frozenset(ApiKey.objects.values_list("digest", flat=True).union(named, all=True))


def digest_of(key: str) -> str:
    # A key has 192 random bits, so it needs neither a salt nor a slow hash.
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
