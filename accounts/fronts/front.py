"""Where an account's people meet the service, and what it is called there."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.conf import settings

from accounts import brands
from accounts.models import Account, Brand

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


def our_front() -> Front:
    return Front(settings.PUBLIC_URL or settings.LISTENING_URL)


def front_of(account: Account) -> Front:
    return Front(our_front().origin, brands.brand_of(account))


def shared_front(accounts: Iterable[Account]) -> Front:
    """For a person: an agency's front if all of its accounts are that agency's, and else ours."""
    by_tenant = {account.reseller_id or account.pk: account for account in accounts}
    return front_of(*by_tenant.values()) if len(by_tenant) == 1 else our_front()
