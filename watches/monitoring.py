"""Turning a site's monitoring and its autopilot on and off, and their settings."""

from typing import Any

from django.db import transaction
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone

from accounts.free_allowance import storage
from core.errors import Refusal
from core.jobs import tasks
from fetching.sitemaps.reader import start_url
from providers.signals import monitoring_switched
from sites.models import Site
from watches import control, footprint, rounds
from watches.models import Watch, WatchedSitemap

FETCH_BUDGET = 20_000
MIN_INTERVAL_MINUTES = 60


class NotMonitored(Refusal):
    status, code = 409, "NOT_MONITORED"

    def __init__(self) -> None:
        super().__init__("This site is not monitored. Turn its monitoring on first.")


def of(site: Site) -> Watch:
    """Its standing order, which keeps its settings while it is off. Unsaved, if it never was on."""
    return Watch.objects.filter(site=site).select_related("account", "site").first() or Watch(
        account=site.account,
        site=site,
        url=start_url(site.origin),
        name=f"Autopilot for {site.host}"[:200],
        spending_cap=0,
        fetch_budget=FETCH_BUDGET,
        paused=True,
    )


def running(site: Site) -> Watch:
    if (watch := of(site)).paused:
        raise NotMonitored
    return watch


def sitemap_url(watch: Watch) -> str:
    """Empty while the site's robots.txt says where its sitemaps are."""
    return "" if watch.site and watch.url == start_url(watch.site.origin) else watch.url


@receiver(monitoring_switched)
def _switch(site: Site, **_: Any) -> None:
    """The autopilot ends with it, so that turning monitoring on never spends a credit."""
    watch = of(site)
    if watch.pk:
        with control.locked(watch):
            ends_autopilot = watch.sends and not site.monitor
            control.apply(watch, paused=not site.monitor)
            if ends_autopilot:
                watch.spending_cap = 0
                transaction.on_commit(lambda: control.drop_unwanted(watch))
    elif site.monitor:
        storage.require(site.account_id, footprint.WATCH_BYTES)
        watch.paused, watch.due_at = False, timezone.now()
        watch.save()
        WatchedSitemap.objects.create(watch=watch, url=watch.url, owes_baseline=True)
        tasks.wake(rounds.TASK)


@receiver(pre_delete, sender=Site)
def _end_with_site(instance: Site, **_: Any) -> None:
    if (watch := of(instance)).pk:
        control.delete(watch)
        Watch.objects.filter(pk=watch.pk).update(removed_host=instance.host)


def change(site: Site, sitemap_url: str | None = None, **settings: Any) -> Watch:
    with control.locked(watch := running(site)):
        if sitemap_url is not None and (url := _address(site, sitemap_url)) != watch.url:
            # What another sitemap lists was there all along.
            watch.sitemaps.filter(url=watch.url).update(owes_baseline=False)
            watch.sitemaps.get_or_create(url=url, defaults={"owes_baseline": True})
            watch.url = url
            control.stop(watch, "Its sitemap was changed.")
            control.hasten(watch)
        if settings.get("fetch_budget", 0) > watch.fetch_budget:
            control.hasten(watch)
        control.apply(watch, **settings)
    return watch


def _address(site: Site, text: str) -> str:
    try:
        return start_url(site.origin + text if text.startswith("/") else text or site.origin)
    except Refusal as refusal:
        raise Refusal(refusal.message, field="sitemap_url") from None


def set_autopilot(site: Site, key_id: int | None = None, **settings: Any) -> Watch:
    """What it submits counts against the named key that gave it a budget."""
    names = {"budget": "spending_cap", "budget_period": "cap_period"}
    settings = {names.get(name, name): value for name, value in settings.items()}
    turns_off = settings.get("spending_cap") == 0
    if not (watch := of(site)).pk or (watch.paused and not turns_off):
        raise NotMonitored
    with control.locked(watch):
        key_before = watch.key_id
        if not watch.sends:
            watch.key_id, watch.changes_since = key_id, timezone.now()
        elif not turns_off:
            control.settle_who_spends(watch, key_id)
        before = watch.sends, watch.include_patterns, watch.exclude_patterns, watch.send_removals
        control.apply(watch, **settings)
        after = watch.sends, watch.include_patterns, watch.exclude_patterns, watch.send_removals
        if watch.sends and (after != before or watch.key_id != key_before):
            control.hasten(watch)
    if after != before:
        control.drop_unwanted(watch)
    return watch
