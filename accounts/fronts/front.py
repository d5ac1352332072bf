"""Where an account's people meet the service, and what it is called there."""

from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import QuerySet

from accounts import brands
from accounts.models import Account, AgencyHost, Brand, Role

OUR_NAME = "CrawlMe"


@dataclass(frozen=True)
class Front:
    origin: str
    brand: Brand | None = None

    @property
    def name(self) -> str:
        return " ".join(self.brand.name.split()) if self.brand else OUR_NAME

    def link(self, path: str) -> str:
        return self.origin + path

    def entrance(self, path: str) -> str:
        """A link for someone who may not be signed in: its page has the name even so."""
        if self.brand is None or self.origin != our_front().origin:
            return self.link(path)
        return f"{self.link(path)}{'&' if '?' in path else '?'}brand={brands.tag_of(self.brand)}"


def our_front() -> Front:
    return Front(settings.PUBLIC_URL or settings.LISTENING_URL)


def served_hosts() -> QuerySet[AgencyHost]:
    approved = AgencyHost.objects.filter(
        proved_at__isnull=False, approved_at__isnull=False, reseller__role=Role.RESELLER
    )
    return approved if settings.PUBLIC_URL else approved.none()


def origin_at(name: str) -> str:
    """An agency's name leads to the same proxy as ours, so it has the same scheme and port."""
    ours = urlsplit(settings.PUBLIC_URL)
    return f"{ours.scheme}://{name}" + (f":{ours.port}" if ours.port else "")


def front_of(account: Account) -> Front:
    brand = brands.brand_of(account)
    host = brand and served_hosts().filter(reseller=account.reseller_id or account.pk).first()
    return Front(origin_at(host.name) if host else our_front().origin, brand)


def shared_front(accounts: Iterable[Account]) -> Front:
    """For a person: an agency's front if all of its accounts are that agency's, and else ours."""
    by_tenant = {account.reseller_id or account.pk: account for account in accounts}
    return front_of(*by_tenant.values()) if len(by_tenant) == 1 else our_front()
