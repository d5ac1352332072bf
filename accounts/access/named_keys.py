"""Keys beside the main one, each with its own scopes, hosts, spending cap and expiry."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import Case, OuterRef, QuerySet, Subquery, Sum, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from accounts import activity, ledger
from accounts.access import budgets, keys
from accounts.access.hosts import Hosts
from accounts.access.principals import Scope
from accounts.models import Account, KeyPeriod, KeySpending, NamedKey, Role
from core.errors import Forbidden, Refusal

MAX_KEYS = 1000
MAX_HOSTS = 200
MAX_NAME_LENGTH = 100

# No named key can be given MANAGE, or it could make a key without its own limits.
SCOPES = {
    Scope.READ: "Read the balance, batches, submissions, sites and reports",
    Scope.SUBMIT: "Submit URLs, and control batches, imports and watches",
    Scope.CRAWL: "Start, read and stop crawls",
    Scope.SITES: "Add and change sites, and have pages inspected",
    Scope.CUSTOMERS: "Create and suspend customers, and grant allowances",
}
USUAL_SCOPES = (Scope.READ, Scope.SUBMIT, Scope.CRAWL)


@transaction.atomic
def create(
    account: Account, actor: Account, scopes: Iterable[str] = USUAL_SCOPES, **terms: Any
) -> tuple[NamedKey, str]:
    """Return the key with its secret, which cannot be read again."""
    ledger.lock_payer(account.pk)
    if not account.api_access:
        raise Forbidden("API access is off for this account. Request it first.")
    if account.named_keys.filter(revoked_at=None).count() >= MAX_KEYS:
        raise Refusal(f"An account can have at most {MAX_KEYS:,} named keys. Revoke one first.")
    secret = keys.new_secret()
    key = NamedKey(account=account, digest=keys.digest_of(secret), hint=secret[-4:])
    _save(key, scopes=scopes, **terms)
    activity.record(account, f"Created the key “{key.name}”", actor)
    return key, secret


def change(key: NamedKey, actor: Account, **terms: Any) -> None:
    with _locked(key):
        _save(key, **terms)
        activity.record(key.account, f"Changed the key “{key.name}”", actor)


def revoke(key: NamedKey, actor: Account) -> None:
    """The row stays, since charges name it. What is paid for already goes on."""
    with _locked(key):
        key.revoked_at = timezone.now()
        key.save(update_fields=["revoked_at"])
        activity.record(key.account, f"Revoked the key “{key.name}”", actor)


def with_spending() -> QuerySet[NamedKey]:
    """With `spent` in the present period and `spent_in_total`, both less refunds."""
    starts = [When(cap_period=name, then=budgets.first_day(name)) for name in KeyPeriod.values]
    rows = KeySpending.objects.filter(key=OuterRef("pk"))
    return NamedKey.objects.alias(first_day=Case(*starts)).annotate(
        spent=_sum(rows.filter(day__gte=OuterRef("first_day"))), spent_in_total=_sum(rows)
    )


def _sum(rows: QuerySet[KeySpending]) -> Coalesce:
    return Coalesce(Subquery(rows.values("key").annotate(sum=Sum("amount")).values("sum")), 0)


@contextmanager
def _locked(key: NamedKey) -> Iterator[None]:
    """A charge that is being made ends first, and the next one sees the change."""
    with transaction.atomic():
        ledger.lock_payer(key.account_id)
        key.refresh_from_db()
        if key.revoked_at:
            raise NamedKey.visibility.not_found()
        yield


def _save(key: NamedKey, **terms: Any) -> None:
    if "scopes" in terms:
        terms["scopes"] = " ".join(scope for scope in SCOPES if scope in terms["scopes"])
    if "hosts" in terms:
        terms["hosts"] = Hosts.typed(terms["hosts"]).text
    expiry = terms.get("expires_at")
    if expiry and expiry != key.expires_at and expiry <= timezone.now():
        raise Refusal("The expiry must be in the future.", field="expires_at")
    for name, value in terms.items():
        setattr(key, name, value)
    _check_name(key)
    _check_scopes(key)
    key.save()


def _check_name(key: NamedKey) -> None:
    if not key.name.isprintable():
        raise Refusal("Write the name on one line, without control characters.", field="name")
    namesakes = key.account.named_keys.filter(revoked_at=None, name=key.name)
    if namesakes.exclude(pk=key.pk).exists():
        raise Refusal("Another key has this name.", field="name")


def _check_scopes(key: NamedKey) -> None:
    if not key.scopes:
        raise Refusal("A key needs at least one scope.", field="scopes")
    if Scope.CUSTOMERS not in key.scopes.split():
        return
    if key.account.role != Role.RESELLER:
        raise Refusal("Only a reseller's key can have the scope customers.", field="scopes")
    if key.hosts or key.spending_cap is not None:
        raise Refusal(
            "A key with the scope customers can hand out the whole pool, so hosts or a spending"
            " cap would not hold it. Make a separate key for that.",
            field="scopes",
        )
