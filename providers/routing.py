"""Which provider takes a URL."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from core import options, sql
from providers.adapter import Adapter, Outcome, Report
from providers.models import Provider
from providers.registry import SANDBOX


@dataclass(frozen=True)
class Route:
    """Stored with its delivery as JSON, so that the delivery is resumed at the same place."""

    provider_id: int
    max_urls: int
    max_in_flight: int
    one_origin: bool
    bills: bool
    indexnow_key: str = ""
    key_location: str = ""
    site: str = ""


@dataclass(frozen=True)
class Wait:
    until: datetime
    known_reset: bool = False  # Waiting for one does not count toward the queue limit.


@dataclass(frozen=True)
class Unroutable:
    reason: str


def available(account_id: int) -> bool:
    statement = "SELECT 1 FROM providers_provider WHERE is_active AND kind <> %s LIMIT 1"
    return bool(sql.fetch_one(statement, [SANDBOX]))


def path_prefixes(account_id: int, origin: str) -> list[str]:
    """Paths on this origin, such as `/jobs/`, that route differently from the rest."""
    return []


def route(account_id: int, base: str, action: str) -> Route | Wait | Unroutable:
    """Called inside the claim's transaction, before the provider's row is locked."""
    statement = "SELECT sandbox, indexnow_key FROM accounts_account WHERE id = %s"
    sandbox, indexnow_key = sql.fetch_one(statement, [account_id])
    if sandbox:
        candidates = [Provider.objects.get_or_create(kind=SANDBOX, defaults={"name": "Sandbox"})[0]]
    else:
        candidates = list(Provider.objects.filter(is_active=True).exclude(kind=SANDBOX))
    for provider in candidates:
        adapter = provider.adapter_class
        if action in adapter.actions:
            in_flight = provider.max_in_flight or adapter.max_in_flight
            limits = adapter.max_urls, in_flight, adapter.one_origin, adapter.bills
            return Route(provider.pk, *limits, indexnow_key)
    if candidates:
        return Unroutable("No indexing provider here takes removal notices.")
    return Wait(timezone.now() + timedelta(seconds=options.current().retry_seconds))


def spend(route: Route, count: int) -> None:
    """Called under the provider's row lock, once the URLs are taken."""


def connect(route: Route) -> Adapter:
    provider = Provider.objects.get(pk=route.provider_id)
    return provider.adapter_class(provider.config)


def learn(route: Route, report: Report) -> Collection[Outcome]:
    """Return the outcomes for which something now rests, so that `route` will avoid it."""
    return ()
