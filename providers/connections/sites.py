"""A customer's sites: adding them, their settings, and checking them."""

from datetime import timedelta
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.access import blocked_hosts
from accounts.access.tenants import slow_request
from accounts.free_allowance import fetches, storage
from core import urls
from core.errors import Refusal
from core.jobs import tasks
from providers import footprint
from providers.adapter import Action
from providers.connections import checks, credentials, proof
from providers.index_checks import search_data
from providers.models import Cause, Cooldown, Credential, SiteRefusal
from providers.registry import INDEXNOW
from providers.routing import cooldowns
from providers.routing.eligible_providers import EligibleProviders
from providers.signals import announce_change, monitoring_switched
from sites import key_file
from sites.entries import apply_settings, read_address
from sites.key_file import KeyFileState
from sites.models import Site

MAX_SITES = 10_000
MAX_RETESTS = 3  # Each holds the web thread that checks a site.
INTERVAL = timedelta(hours=12)


def add(account_id: int, address: str, monitor: bool = False, **settings: Any) -> Site:
    origin = urls.origin_of(read_address(address, "url"))
    blocked_hosts.refuse(origin)
    site = Site(account_id=account_id, origin=origin, host=urls.host_of(origin))
    apply_settings(site, **settings)
    if Site.objects.filter(account_id=account_id).count() >= MAX_SITES:
        raise Refusal(f"An account has at most {MAX_SITES:,} sites. Remove one first.")
    storage.require(account_id, footprint.ROW_BYTES + len(site.marked_paths))
    if monitor:
        _require_proof(site)
    try:
        with transaction.atomic():
            site.save()
            if monitor:
                _set_monitor(site, True)
    except IntegrityError:
        raise Refusal(f"{site.host} is one of your sites already.", field="url") from None
    announce_change(account_id)
    tasks.wake(checks.SITES_TASK)
    return site


def change(site: Site, monitor: bool | None = None, **settings: Any) -> None:
    size = len(site.marked_paths)
    names = apply_settings(site, **settings)
    if (growth := len(site.marked_paths) - size) > 0:
        storage.require(site.account_id, growth)
    if monitor and not site.monitor:
        _require_proof(site)
    with transaction.atomic():
        Site.objects.filter(pk=site.pk).update(**{name: getattr(site, name) for name in names})
        if monitor is not None:
            _set_monitor(site, monitor)
    if "indexnow_key" in names:  # What was refused was the old key.
        refusals(site).filter(provider__kind=INDEXNOW).delete()
    tasks.wake(checks.SITES_TASK)
    announce_change(site.account_id)


def _require_proof(site: Site) -> None:
    """A key file that was published a moment ago counts. A sandbox account can do without."""
    eligible = EligibleProviders(site.account_id)
    if proof.holds(site.account_id, site.host):
        return
    with slow_request(site.account_id):
        fetches.take(site.account_id)
        file = key_file.check_key_file(site.origin, eligible.indexnow_key)
    site.verified = file.published
    if not (site.verified or eligible.sandbox):
        raise proof.SiteNotProved(
            f"{proof.NEEDED} That is a text file at {file.url} that holds only"
            f" {eligible.indexnow_key}.",
            field="monitor",
        )


def _set_monitor(site: Site, monitor: bool) -> None:
    site.monitor = monitor
    proved = {"verified": True} if monitor and site.verified else {}
    if Site.objects.filter(pk=site.pk).update(monitor=monitor, **proved):
        monitoring_switched.send(None, site=site)


def remove(site: Site) -> None:
    """Its index status stays, and shows again if the site is added again."""
    site.delete()
    refusals(site).filter(credential=0).delete()  # Deliveries keep these current only for sites.
    announce_change(site.account_id)


def refusals(site: Site) -> QuerySet[SiteRefusal]:
    return SiteRefusal.objects.filter(account_id=site.account_id, host=site.host)


def recheck(site: Site) -> None:
    blocked_hosts.refuse(site.origin)
    credentials.count_test(site.account_id)
    own_credentials = Credential.objects.filter(
        account_id=site.account_id, provider__is_active=True
    )
    refusing = refusals(site).values("credential")
    with slow_request(site.account_id):
        for credential in own_credentials.filter(pk__in=refusing)[:MAX_RETESTS]:
            checks.test(credential)
        check(site)
    # Whatever refused the site gets another try, and its refusal shows until then.
    own = Cooldown.objects.filter(owner=site.account_id, host=site.host)
    cooldowns.lift(own.filter(cause=Cause.REFUSED))
    announce_change(site.account_id)


def check(site: Site) -> None:
    """Look for the key file, and ask each engine for today's quota."""
    if blocked_hosts.current().reason(site.origin):
        Site.objects.filter(pk=site.pk).update(next_check_at=timezone.now() + INTERVAL)
        return
    eligible = EligibleProviders(site.account_id)
    key = site.indexnow_key or eligible.indexnow_key
    file = key_file.check_key_file(site.origin, key, site.key_location)
    # A site's existing key is no secret, so only the account's own key shows who owns the site.
    own = key_file.check_key_file(site.origin, eligible.indexnow_key) if site.indexnow_key else file
    now = timezone.now()
    found = {
        "key_file_state": file.state.name.lower(),
        "key_file_message": file.message,
        "verified": site.verified if own.state is KeyFileState.SITE_DOWN else own.published,
        "checked_at": now,
        "next_check_at": now + INTERVAL,
    }
    if file.state is KeyFileState.UNCONFIRMED and site.key_file_state == "published":
        del found["key_file_state"], found["key_file_message"]  # We learnt nothing new.
    same_key = {"indexnow_key": site.indexnow_key, "key_location": site.key_location}
    if Site.objects.filter(pk=site.pk, **same_key).update(**found):
        vars(site).update(found)
    candidates = (
        c for base in eligible.bases(site.origin) for c in eligible.candidates(base, Action.UPDATE)
    )
    for candidate in {c.quota_key: c for c in candidates if c.credential_id}.values():
        checks.ask_quota(candidate)
    search_data.follow(site, eligible)


CHECKING = checks.scheduled(
    checks.SITES_TASK,
    lambda: Site.objects.filter(account__is_active=True),
    check,
    threads=32,
    share=4,
)
