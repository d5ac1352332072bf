"""A customer's sites: adding them, their settings, and checking them."""

import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.tenants import slow_request
from core import urls
from core.errors import NotFound, Refusal
from core.jobs import tasks
from providers import checks, credentials, key_file, rests
from providers.adapter import Action
from providers.key_file import KeyFileState
from providers.models import Cause, Credential, Rest, Site, SiteRefusal
from providers.reach import Reach
from providers.registry import INDEXNOW
from providers.signals import announce_change

MAX_SITES = 10_000
MAX_MARKS = 100
MAX_HOST_LENGTH = 253
MAX_RETESTS = 3  # Each holds the web thread that checks a site.
INTERVAL = timedelta(hours=12)
INDEXNOW_KEY = r"[A-Za-z0-9-]{8,128}"
_BETWEEN_ENTRIES = re.compile(r"[\r\n\t]|[,;]\s|[,;\s](?=[\"']?(?:/|https?://))", re.IGNORECASE)


def add(account_id: int, address: str, **settings: Any) -> Site:
    origin = urls.origin_of(read_address(address, "url"))
    site = Site(account_id=account_id, origin=origin, host=urls.host_of(origin))
    _apply(site, **settings)
    if Site.objects.filter(account_id=account_id).count() >= MAX_SITES:
        raise Refusal(f"An account has at most {MAX_SITES:,} sites. Remove one first.")
    try:
        with transaction.atomic():
            site.save()
    except IntegrityError:
        raise Refusal(f"{site.host} is one of your sites already.", field="url") from None
    announce_change(account_id)
    tasks.wake(checks.SITES_TASK)
    return site


def change(site: Site, **settings: Any) -> None:
    names = _apply(site, **settings)
    Site.objects.filter(pk=site.pk).update(**{name: getattr(site, name) for name in names})
    if "indexnow_key" in names:  # What was refused was the old key.
        refusals(site).filter(provider__kind=INDEXNOW).delete()
    tasks.wake(checks.SITES_TASK)
    announce_change(site.account_id)


def remove(site: Site) -> None:
    """Its index status stays, and shows again if the site is added again."""
    site.delete()
    refusals(site).filter(credential=0).delete()  # Deliveries keep these current only for sites.
    announce_change(site.account_id)


def owned(account_id: int, site_id: int) -> Site:
    if (site := Site.objects.filter(account_id=account_id, pk=site_id).first()) is None:
        raise NotFound("There is no such site.")
    return site


def refusals(site: Site) -> QuerySet[SiteRefusal]:
    return SiteRefusal.objects.filter(account_id=site.account_id, host=site.host)


def recheck(site: Site) -> None:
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
    own = Rest.objects.filter(owner=site.account_id, host=site.host)
    rests.lift(own.filter(cause=Cause.REFUSED))
    announce_change(site.account_id)


def check(site: Site) -> None:
    """Look for the key file, and ask each engine for today's quota."""
    reach = Reach(site.account_id)
    key = site.indexnow_key or reach.indexnow_key
    file = key_file.check_key_file(site.origin, key, site.key_location)
    # A site's existing key is no secret, so only the account's own key shows who owns the site.
    own = key_file.check_key_file(site.origin, reach.indexnow_key) if site.indexnow_key else file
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
        c for base in reach.bases(site.origin) for c in reach.candidates(base, Action.UPDATE)
    )
    for candidate in {c.quota_key: c for c in candidates if c.credential_id}.values():
        checks.ask_quota(candidate)


def read_address(text: str, field: str) -> str:
    """A URL in normal form. People type sites without their scheme."""
    text = urls.trim(text)
    try:
        url = urls.normalize(text if "://" in text else f"https://{text}")
    except urls.InvalidUrl as error:
        raise Refusal(f"That is not a web address. {error}", field=field) from None
    if len(host := urls.host_of(url)) > MAX_HOST_LENGTH or "*" in host:
        raise Refusal("That is not a host name. Give one such as shop.example.com.", field=field)
    return url


def entries_in(text: str) -> list[str]:
    """People also put several on a line, with commas, semicolons or spaces between."""
    entries = (urls.trim(entry).strip("\"',;") for entry in _BETWEEN_ENTRIES.split(text))
    return list(filter(None, entries))


def check_mark(entry: str) -> str:
    """Refuse what would mark other pages than it seems to."""
    if "#" in entry or "*" in entry.rstrip("*"):
        message = f"{entry[:100]} cannot be marked: a mark holds no #, and a * only at its end."
        raise Refusal(message, field="marked_paths")
    return re.sub(r"(^|/)\*+$", "/", entry.rstrip("*") + "*" * entry.endswith("*"))


def _apply(
    site: Site,
    marked_paths: Sequence[str] | None = None,
    indexnow_key: str | None = None,
    key_location: str | None = None,
) -> list[str]:
    """Return the fields that were set."""
    names = []
    if marked_paths is not None:
        entries = [entry for line in marked_paths for entry in entries_in(line)]
        if len(entries) > MAX_MARKS:
            raise Refusal(f"A site has at most {MAX_MARKS} marked paths.", field="marked_paths")
        paths = (_on_site(site, check_mark(entry), "marked_paths") for entry in entries)
        site.marked_paths = "\n".join(sorted({url[url.index("/", 8) :] for url in paths}))
        names.append("marked_paths")
    key = site.indexnow_key if indexnow_key is None else urls.trim(indexnow_key)
    if key_location is None:
        key_location = site.key_location if key else ""
    location = urls.trim(key_location) and _on_site(site, urls.trim(key_location), "key_location")
    if key and not re.fullmatch(INDEXNOW_KEY, key):
        message = "An IndexNow key is 8 to 128 letters, digits or dashes."
        raise Refusal(message, field="indexnow_key")
    if location and not key:
        raise Refusal("Give the key that the file holds too.", field="indexnow_key")
    if (key, location) != (site.indexnow_key, site.key_location):
        site.indexnow_key, site.key_location = key, location
        site.key_file_state = site.key_file_message = ""
        site.next_check_at = timezone.now()
        names += ["indexnow_key", "key_location", "key_file_state", "key_file_message"]
        names.append("next_check_at")
    return names


def _on_site(site: Site, entry: str, field: str) -> str:
    """An entry is a path, or a whole address on the site."""
    first, slash, _ = entry.partition("?")[0].partition("/")
    names_site = first.lower() in (site.host, site.origin.partition("//")[2])
    if names_site or (slash and "." in first[1:]):
        entry = f"{site.origin.partition('//')[0]}//{entry}"
    elif "://" not in entry.partition("?")[0]:
        entry = f"{site.origin}/{entry.removeprefix('/')}"
    url = read_address(entry, field)
    if urls.host_of(url) != site.host:
        raise Refusal(f"{url} is not on {site.host}.", field=field)
    return url


CHECKING = checks.scheduled(
    checks.SITES_TASK,
    lambda: Site.objects.filter(account__is_active=True),
    check,
    threads=32,
    share=4,
)
