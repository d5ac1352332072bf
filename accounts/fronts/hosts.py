"""An agency's own host name: asked for, proved in DNS, approved by the operator, and watched."""

import re
from datetime import timedelta

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from accounts import activity, alerts, ledger
from accounts.fronts import dns_proof
from accounts.models import Account, AgencyHost, Alert
from core import urls
from core.errors import Refusal
from core.jobs.leases import FREE, Lease
from core.jobs.runner import Kind

CHECKS_APART = timedelta(hours=12)
# A name that has changed hands must stop getting its former owner's password links.
GRACE = timedelta(days=3)
MAX_LENGTH = 200
ADMIN_PAGE = "/admin/accounts/agencyhost/"
_NAME = re.compile(r"(?:[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]{0,61}[a-z0-9]")


def of(reseller: Account) -> AgencyHost | None:
    return AgencyHost.objects.filter(reseller=reseller).first()


@transaction.atomic
def ask_for(reseller: Account, typed: str, actor: Account | None) -> AgencyHost:
    """Asking holds no name, so that nobody can keep one from its owner."""
    if not settings.PUBLIC_URL:
        raise Refusal("This service has no public address, so it cannot serve a host name.")
    name = _name_in(typed)
    ledger.lock_payer(reseller.pk)
    if (host := of(reseller)) and host.name != name:
        raise Refusal(f"You can have one host name. Remove {host} first.")
    if host is None:
        host = AgencyHost.objects.create(reseller=reseller, name=name)
        activity.record(reseller, f"Asked for the host name {name}", actor)
    return host


def prove(host: AgencyHost, actor: Account | None) -> None:
    if not dns_proof.is_published(host):
        raise Refusal(
            f"{host.record_name} has no TXT record with that value. A new record can take an hour"
            " to appear."
        )
    row, now = AgencyHost.objects.filter(pk=host.pk), timezone.now()
    try:
        with transaction.atomic():
            row.update(missing_since=None, due_at=now + CHECKS_APART, lease=FREE)
            alerts.clear(_cause(host))
            if row.filter(proved_at=None).update(proved_at=now):
                activity.record(host.reseller, f"Proved the host name {host}", actor)
                subject = f"{host.reseller} asks to use the host name {host}"
                advice = "DNS proves that it controls the name. Add a certificate, then approve it."
                alerts.alert(_request(host), subject, advice, ADMIN_PAGE)
    except IntegrityError:
        raise Refusal(
            f"Another account has proved {host}. Remove its TXT record, and the name is free"
            f" within {GRACE.days + 1} days."
        ) from None


@transaction.atomic
def approve(host: AgencyHost, actor: Account | None) -> None:
    proved = AgencyHost.objects.filter(pk=host.pk, proved_at__isnull=False, missing_since=None)
    if proved.filter(approved_at=None).update(approved_at=timezone.now(), declined_at=None):
        activity.record(host.reseller, f"Approved the host name {host}", actor)
        alerts.clear(_request(host))
    elif not proved.exists():
        raise Refusal(f"{host} cannot be approved, because its proof is not in DNS.")


@transaction.atomic
def decline(host: AgencyHost, actor: Account | None) -> None:
    """This also withdraws an approval."""
    undecided = AgencyHost.objects.filter(pk=host.pk, declined_at=None)
    if undecided.update(approved_at=None, declined_at=timezone.now()):
        activity.record(host.reseller, f"Declined the host name {host}", actor)
        alerts.clear(_request(host))


@transaction.atomic
def remove(host: AgencyHost, actor: Account | None) -> None:
    if erase(host):
        activity.record(host.reseller, f"Removed the host name {host}", actor)


@transaction.atomic
def erase(host: AgencyHost) -> int:
    """Its alerts name the agency, and could not be found later, when that closes its account."""
    Alert.objects.filter(key__in=[_request(host), _cause(host)]).delete()
    return AgencyHost.objects.filter(pk=host.pk).delete()[0]


def _check_again(lease: Lease[AgencyHost]) -> None:
    host, now = lease.job, timezone.now()
    try:
        published = dns_proof.is_published(host)
    except dns_proof.NoAnswer:
        published = False  # An expired domain often answers nothing at all.
    with lease.transaction():
        if published:
            lease.release(now + CHECKS_APART, missing_since=None)
            alerts.clear(_cause(host))
        elif now - (since := host.missing_since or now) < GRACE:
            lease.release(now + CHECKS_APART, missing_since=since)
            subject = f"The proof of {host.reseller}'s host name {host} was not found in DNS"
            advice = f"Unless it is back within {GRACE.days} days, the name is no longer served."
            alerts.alert(_cause(host), subject, advice, ADMIN_PAGE)
        else:
            lease.release(None, proved_at=None, approved_at=None, missing_since=None)
            activity.record(host.reseller, f"The host name {host} lost its proof in DNS", None)
            alerts.clear(_request(host), _cause(host))


def _request(host: AgencyHost) -> str:
    return f"host-request:{host.pk}"


def _cause(host: AgencyHost) -> str:
    return f"host-proof:{host.pk}"


def _name_in(typed: str) -> str:
    try:
        url = urls.normalize(urls.with_scheme(typed))
    except urls.InvalidUrl:
        url = "https://?/"
    name = urls.host_of(url).removesuffix(".")
    if not _NAME.fullmatch(name) or url.split("/", 2)[2] not in (f"{name}/", f"{name}./"):
        raise Refusal("Write a host name like app.example.com, with no port or path.", field="name")
    if len(name) > MAX_LENGTH:
        raise Refusal(f"A host name can have at most {MAX_LENGTH} characters.", field="name")
    if name in settings.ALLOWED_HOSTS:
        raise Refusal("That is this service's own name.", field="name")
    return name


CHECKING = Kind(
    "accounts.check_hosts",
    AgencyHost.objects.all,
    _check_again,
    threads=2,
    share=2,
    account=None,
    least_lease_seconds=2 * dns_proof.SECONDS,
)
