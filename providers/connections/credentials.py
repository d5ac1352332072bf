"""Customers' own credentials. The secret goes in, and never comes out again."""

from collections.abc import Iterable
from typing import Any

import orjson
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts import activity
from accounts.access.tenants import slow_request
from accounts.free_allowance import fetches, storage
from accounts.models import Account
from core import urls
from core.api import rate_limit
from core.errors import Forbidden, RateLimited, Refusal
from core.jobs import tasks
from providers import footprint
from providers.adapter import Adapter, CredentialCheck, Setting
from providers.connections import checks, setup
from providers.connections.lending import copies
from providers.models import Cooldown, Credential, Provider
from providers.registry import adapter_class, kinds
from providers.routing import calls
from providers.signals import announce_change
from sites.models import Site

MAX_CREDENTIALS = 1000
MAX_SECRET_LENGTH = 2**15
MAX_DAILY_QUOTA = 10**7
TESTS_PER_MINUTE = 30


class ProviderSilent(Refusal):
    status, code = 503, "PROVIDER_UNAVAILABLE"


def connectable() -> dict[str, type[Adapter]]:
    off = set(Provider.objects.filter(for_customers=True, is_active=False).values_list("kind"))
    adapters = {kind: adapter_class(kind) for kind in kinds() if (kind,) not in off}
    return {kind: adapter for kind, adapter in adapters.items() if adapter.customers_connect}


def secret_setting(adapter: type[Adapter]) -> Setting:
    return next(setting for setting in adapter.settings if setting.secret)


def connect(
    account: Account,
    kind: str,
    secret: Any,
    *,
    name: str = "",
    daily_quota: int | None = None,
    actor: Account | None = None,
) -> Credential:
    """Test it at once, and keep it only if it works."""
    if account.sandbox:
        raise Forbidden("A sandbox account reaches no search engine, so it takes no credential.")
    kind = kind.lower()
    if kind not in (adapters := connectable()):
        raise Refusal(f"kind must be one of: {', '.join(adapters)}.", field="kind")
    if account.credentials.count() >= MAX_CREDENTIALS:
        raise Refusal(f"An account has at most {MAX_CREDENTIALS:,} credentials. Remove one first.")
    provider = setup.provider_for_customers(kind)
    credential = Credential(account=account, provider=provider, daily_quota=daily_quota)
    credential.name = name or adapters[kind].label
    result = _try(credential, secret)
    with transaction.atomic():
        if provider.pk is None:
            Provider.objects.bulk_create([provider], ignore_conflicts=True)
        credential.provider = Provider.objects.get(kind=kind, for_customers=True)
        calls.lock_provider(credential.provider_id)
        copies.keep_apart(credential, actor or account)
        credential.save()
        checks.record(credential, result)
        check_sites_soon(account.pk, credential.coverage.values_list("host", flat=True))
        activity.record(account, f"Connected the credential {credential}", actor or account)
    return credential


def change(
    credential: Credential, *, secret: Any = None, actor: Account | None = None, **fields: Any
) -> None:
    """`fields` are `name` and `daily_quota`. A new secret must pass its test too."""
    former_key = credential.key_digest
    result = None if secret is None else _try(credential, secret)
    if result:
        fields["encrypted_config"] = credential.encrypted_config
        fields["key_digest"] = credential.key_digest
    vars(credential).update(fields)
    with transaction.atomic():
        if result:
            account = credential.account
            if credential.key_digest != former_key:
                calls.lock_provider(credential.provider_id)
                copies.keep_apart(credential, actor or account)
            checks.record(credential, result)
            activity.record(account, f"Replaced the credential {credential}", actor or account)
        Credential.objects.filter(pk=credential.pk).update(**fields)
        announce_change(credential.account_id)


def retest(credential: Credential) -> CredentialCheck:
    count_test(credential.account_id)
    with slow_request(credential.account_id):
        return checks.test(credential)


@transaction.atomic
def disconnect(credential: Credential, actor: Account | None = None) -> None:
    account = credential.account
    calls.lock_provider(credential.provider_id)
    Cooldown.objects.filter(provider=credential.provider_id, credential=credential.pk).delete()
    announce_change(account.pk)  # While its loans still say who borrows it.
    credential.delete()
    activity.record(account, f"Removed the credential {credential}", actor or account)


def with_details() -> QuerySet[Credential]:
    return Credential.objects.select_related("provider").prefetch_related("coverage", "loans")


def check_sites_soon(account_id: int, hosts: Iterable[str]) -> None:
    """A credential has come to cover them, so their quotas can be asked for."""
    Site.objects.filter(account=account_id, host__in=hosts).update(next_check_at=timezone.now())
    tasks.wake(checks.SITES_TASK)


def count_test(account_id: int) -> None:
    """Each is a call to a provider, or to the customer's site."""
    if not (allowance := rate_limit.hit(f"tests:{account_id}", TESTS_PER_MINUTE)).allowed:
        raise RateLimited(allowance.retry_after)
    fetches.take(account_id)


def _try(credential: Credential, secret: Any) -> CredentialCheck:
    setting = secret_setting(credential.provider.adapter_class)
    credential.config = {setting.name: _as_text(secret, setting)}
    if credential.pk is None:
        storage.require(
            credential.account_id, footprint.ROW_BYTES + len(credential.encrypted_config)
        )
    count_test(credential.account_id)
    with slow_request(credential.account_id):
        result = checks.ask(credential)
    if not result.conclusive:
        raise ProviderSilent(f"{result.message} Nothing was saved; try again in a moment.")
    if not result.works:
        raise Refusal(f"{result.message} Nothing was saved.", field="secret")
    credential.key_digest = copies.digest_of(credential)
    return result


def _as_text(secret: Any, setting: Setting) -> str:
    try:
        if setting.is_file and isinstance(secret, dict):
            secret = orjson.dumps(secret).decode()
        text = urls.trim(secret) if isinstance(secret, str) else ""
        size = len(text.encode())
    except (orjson.JSONEncodeError, UnicodeEncodeError):
        raise Refusal("The secret holds a broken character or number.", field="secret") from None
    if not 0 < size <= MAX_SECRET_LENGTH:
        message = f"Give the {setting.label}, as text of at most {MAX_SECRET_LENGTH:,} bytes."
        raise Refusal(message, field="secret")
    return text
