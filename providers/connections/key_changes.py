"""Replacing a key that is in use: a site's for IndexNow, or that of a provider that bills."""

import time
from collections.abc import Mapping
from typing import Any

from accounts.models import new_indexnow_key
from core.errors import Refusal
from providers.adapter import Adapter
from providers.adapters.http import CHECK_SECONDS, Stop
from providers.connections import checks, sites
from providers.models import Provider
from sites.models import Site


def renew_site_key(site: Site) -> None:
    """For this site alone, since the account's key is published on its other sites."""
    sites.change(site, indexnow_key=new_indexnow_key(), key_location="")


def check_takeover(provider: Provider, config: Mapping[str, Any]) -> None:
    """Another account would not list the open jobs, so they would be bought again or refunded."""
    old, new = provider.connect(), provider.adapter_class(config)
    if not old.bills or old.identity() == new.identity():
        return
    deliveries = provider.deliveries.order_by("-id").values_list("name", "state")
    if not (still_open := list(deliveries.exclude(due_at=None)[:1000])):
        return
    if _knows(new, still_open):
        return
    # The open ones may never have arrived. The last job shows the account too, if it is this one's.
    last_job = list(deliveries.exclude(state={}).filter(due_at=None)[:1])
    if not (last_job and _knows(new, last_job) and _knows(old, last_job) is not False):
        raise Refusal(
            "It has open deliveries, and this key does not show that it belongs to the account"
            " which got them, so they could be paid for twice. Wait until they have ended, or add"
            " the key as another provider and switch this one off."
        )


def _knows(adapter: Adapter, deliveries: list[tuple[Any, Any]]) -> bool | None:
    """None if the provider does not say."""

    def ask() -> bool | None:
        named = {name.hex: state for name, state in deliveries}
        try:
            return adapter.knows_any(named, time.monotonic() + CHECK_SECONDS)
        except Stop:
            return None

    return checks.guarded(ask, None)
