"""Testing a credential with a free call, and keeping what that shows: sites, balance, quota."""

import logging
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from accounts.free_allowance import fetches
from core.db import sql
from core.jobs.leases import FREE, Lease, Row
from core.jobs.purging import Purge, Steps, in_pieces
from core.jobs.runner import Kind
from core.text import printable
from core.urls import host_of
from providers.adapter import Adapter, CredentialCheck, Outcome, Verdict
from providers.adapters.http import BAD_CREDENTIAL, HttpAdapter
from providers.connections.lending import copies
from providers.models import (
    Cause,
    Cooldown,
    Coverage,
    Credential,
    LastAnswer,
    Provider,
    SiteRefusal,
)
from providers.monitoring import alerting
from providers.registry import SANDBOX, kinds
from providers.routing import calls, cooldowns, usage_counters
from providers.routing.eligible_providers import Candidate, counter_name
from providers.signals import announce_change

logger = logging.getLogger(__name__)
Result = TypeVar("Result")


SITES_TASK = "check_sites"
PROVIDER_INTERVAL = timedelta(minutes=15)
CUSTOMER_INTERVAL = timedelta(hours=6)
UNSETTLED_INTERVAL = timedelta(minutes=1)
USED_UP_INTERVAL = timedelta(hours=1)
LEASE_SECONDS = 900  # A check cannot stop to renew its lease.
QUOTA_SECONDS = 5
LOW_QUOTA_SHARE = 0.1


class Untested(CredentialCheck):
    """No call was made, so it shows nothing of the provider."""


CUSTOMERS_OWN = Untested(True, "Customers connect their own credentials.")


def guarded(call: Callable[[], Result], otherwise: Result) -> Result:
    """An adapter's exception could quote a key, so only its type and place are logged."""
    sql.release()
    try:
        return call()
    except Exception as error:
        place = "".join(traceback.format_tb(error.__traceback__))
        logger.error("An adapter raised %s at\n%s", type(error).__name__, place)
        return otherwise


def ask(holder: Provider | Credential) -> CredentialCheck:
    if isinstance(holder, Provider) and holder.for_customers:
        return CUSTOMERS_OWN
    failed = CredentialCheck(False, "The test failed on our side.", conclusive=False)
    result = guarded(lambda: _check(holder.connect()), failed)
    if result.works and isinstance(holder, Credential) and holder.confined:
        return replace(result, message=copies.without_count(result.message))
    return result


def _check(adapter: Adapter) -> CredentialCheck:
    result = adapter.check()
    has_own_check = type(adapter).check not in (Adapter.check, HttpAdapter.check)
    if result.works and not (adapter.calls_made or has_own_check):
        return Untested(**vars(result))
    return result


def test(holder: Provider | Credential) -> CredentialCheck:
    if isinstance(holder, Provider) and holder.for_customers:
        return CUSTOMERS_OWN
    result = ask(holder)
    record(holder, result)
    return result


@transaction.atomic
def record(holder: Provider | Credential, result: CredentialCheck) -> None:
    now, subject = timezone.now(), subject_of(holder)
    calls.lock_provider(subject.provider_id)
    interval = CUSTOMER_INTERVAL if subject.owner else PROVIDER_INTERVAL
    found = {
        "check_message": alerting.in_plain_words(printable(result.message)),
        "checked_at": now,
        "next_check_at": now + (interval if result.conclusive else UNSETTLED_INTERVAL),
    }
    if called := not isinstance(result, Untested):
        found["last_answer"] = LastAnswer.GOOD if result.works else LastAnswer.FAILED_TEST
    if result.works:
        found |= {"sites_known": True, "quota_holder": result.quota_holder}
        found |= {} if subject.owner else {"balance": result.balance}
    if not type(holder).objects.filter(pk=holder.pk).update(**found):
        return  # It was removed during the test.
    first = not holder.sites_known
    vars(holder).update(found)
    if result.works:
        mended = [Cause.BROKEN, *([Cause.BALANCE] if result.balance else [])]
        lifted = called and cooldowns.lift(cooldowns.of(subject).filter(cause__in=mended))
        if _store_sites(subject, result) | lifted | first:
            announce_change(subject.owner or None)
        if isinstance(holder, Provider):
            _warn_if_low(holder)
    elif result.conclusive:
        refusal = Outcome(Verdict.CREDENTIAL_BROKEN, BAD_CREDENTIAL, result.message)
        cooldowns.record_failure(subject, Cause.BROKEN, refusal, now, now)


def subject_of(holder: Provider | Credential) -> cooldowns.Subject:
    if isinstance(holder, Provider):
        return cooldowns.Subject(holder.pk)
    return cooldowns.Subject(holder.provider_id, holder.pk, holder.account_id)


def daily_usage(holder: Provider | Credential) -> usage_counters.Usage | None:
    """Of the quota that all its sites share, if it has one."""
    provider = holder if isinstance(holder, Provider) else holder.provider
    if provider is holder and provider.for_customers:
        return None
    limit = holder.daily_quota or provider.daily_quota or provider.adapter_class.daily_quota
    if not limit or provider.adapter_class.quota_per_site:
        return None
    key = counter_name(provider.kind, *subject_of(holder)[:2], holder.quota_holder)
    return usage_counters.usage(key, limit, timezone.now())


def ask_quota(candidate: Candidate) -> None:
    """Learn today's quota for a site, where only the provider knows it."""
    credential = Credential.objects.select_related("provider").filter(pk=candidate.credential_id)
    if candidate.provider.adapter.quota_per_site and (holder := credential.first()):
        deadline = time.monotonic() + QUOTA_SECONDS
        left = guarded(lambda: holder.connect().quota_left(candidate.site, deadline), None)
        if left is not None:
            now = timezone.now()
            resets_at = candidate.provider.adapter.quota_reset(now)
            usage_counters.report_quota(candidate.quota_key, left, now, resets_at)


@Purge
def forget_old_failures() -> Steps:
    forgotten = Q(failed_at__lt=timezone.now() - timedelta(days=2)) & ~Q(host="")
    yield from in_pieces(Cooldown.objects.filter(forgotten, until__lt=timezone.now()))
    removed = ~Exists(Credential.objects.filter(pk=OuterRef("credential")))
    yield from in_pieces(SiteRefusal.objects.filter(removed, credential__gt=0))


def scheduled(
    name: str, rows: Callable[[], QuerySet[Row]], check: Callable[[Row], object], **sizes: Any
) -> Kind[Row]:
    """A kind of check. Each stores its own next time, since a request can make one too."""

    def work(lease: Lease[Row]) -> None:
        try:
            if account_id := getattr(lease.job, "account_id", None):
                fetches.take(account_id)
        except fetches.FetchesUsedUp as used_up:
            lease.release(min(used_up.until, timezone.now() + USED_UP_INTERVAL))
        else:
            check(lease.job)
            lease.update(lease=FREE)

    return Kind(name, rows, work, clock="next_check_at", least_lease_seconds=LEASE_SECONDS, **sizes)


def _providers() -> QuerySet[Provider]:
    active = Provider.objects.filter(is_active=True, for_customers=False, kind__in=kinds())
    return active.exclude(kind=SANDBOX)


def _credentials() -> QuerySet[Credential]:
    return Credential.objects.filter(provider__is_active=True, account__is_active=True)


def _store_sites(subject: cooldowns.Subject, result: CredentialCheck) -> bool:
    """Say whether they have changed."""
    owner = {"provider_id": subject.provider_id, "credential_id": subject.credential or None}
    stored = Coverage.objects.filter(**owner)
    names = ("site", "host", "prefix", "can_submit")
    sites = {
        (printable(site.id), host_of(site.prefix), site.prefix, site.can_submit)
        if "/" in site.prefix
        else (printable(site.id), site.prefix, "", site.can_submit)
        for site in result.sites
    }
    if sites == (before := set(stored.values_list(*names))):
        return False
    # A site that the provider has come to list again is its word against an older refusal.
    regained = {site for site, *_, can_submit in sites - before if can_submit}
    refusals = SiteRefusal.objects.filter(
        provider_id=subject.provider_id, credential=subject.credential
    )
    lifted = [pk for pk, place in refusals.values_list("pk", "place") if place in regained]
    SiteRefusal.objects.filter(pk__in=lifted).delete()
    stored.delete()
    Coverage.objects.bulk_create(
        Coverage(**owner, owner=subject.owner, **dict(zip(names, site, strict=True)))
        for site in sorted(sites)
    )
    return True


def _warn_if_low(provider: Provider) -> None:
    if provider.balance is not None and provider.balance < provider.low_balance:
        message = (
            f"Its balance pays for {provider.balance:,.0f} more URLs. Top it up, then press Test"
            " now on its page."
        )
        alerting.raise_about(provider, alerting.LOW_BALANCE, "the balance is low", message)
    else:
        alerting.clear(provider.pk, alerting.LOW_BALANCE)
    usage = daily_usage(provider)
    if usage and usage.limit and usage.used >= usage.limit * (1 - LOW_QUOTA_SHARE):
        resets_at = provider.adapter_class.quota_reset(timezone.now())
        message = (
            f"It has used {usage.used:,} of today's {usage.limit:,} URLs, and starts again at"
            f" {resets_at:%H:%M} UTC. If it allows more, raise the daily quota on its page."
        )
        alerting.raise_about(provider, alerting.LOW_QUOTA, "the daily quota is low", message)
    else:
        alerting.clear(provider.pk, alerting.LOW_QUOTA)


CHECKING_PROVIDERS = scheduled(
    "check_providers", _providers, test, threads=8, share=4, account=None
)
CHECKING_CREDENTIALS = scheduled("check_credentials", _credentials, test, threads=16, share=2)
