"""Who is asking, and what a route needs of them. `visibility` says which rows they then see."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from accounts.access.hosts import EVERY_HOST, Hosts
from accounts.models import Account, Role
from core.errors import Forbidden

View = TypeVar("View", bound=Callable[..., Any])


class Scope(StrEnum):
    READ = "read"
    SUBMIT = "submit"
    CRAWL = "crawl"
    SITES = "sites"
    CUSTOMERS = "customers"
    MANAGE = "manage"  # Keys, credentials, webhooks and purchases.


EVERY_SCOPE = frozenset(Scope)


class NotAllowed(Forbidden):
    """This principal may not do it, whatever it sends."""


class ResellersOnly(NotAllowed):
    def __init__(self) -> None:
        super().__init__("Only a reseller's key can manage customers.")


class Principal(NamedTuple):
    """A user or a key, acting in an account."""

    account_id: int
    is_reseller: bool
    balance: int  # As the request arrived.
    scopes: frozenset[str] = EVERY_SCOPE
    key_id: int | None = None  # Of a named key.
    hosts: Hosts = EVERY_HOST

    @classmethod
    def of(cls, account: Account) -> "Principal":
        return cls(account.pk, account.role == Role.RESELLER, account.balance)

    def account(self) -> Account:
        return Account.objects.get(pk=self.account_id)


@dataclass(frozen=True)
class Need:
    scopes: tuple[Scope, ...]  # Any one of them will do.
    reseller: bool = False
    whole_account: bool = False  # The answer cannot be narrowed to some hosts.

    def refusal(self, principal: Principal) -> NotAllowed | None:
        if self.reseller and not principal.is_reseller:
            return ResellersOnly()
        if principal.scopes.isdisjoint(self.scopes):
            if Scope.MANAGE in self.scopes:
                return NotAllowed(
                    "Only the account's main key can do this, or its owner in the dashboard."
                )
            return NotAllowed(f"This needs a key with the scope {' or '.join(self.scopes)}.")
        if self.whole_account and principal.hosts:
            return NotAllowed("This covers the whole account, and the key is for some hosts only.")
        return None

    def check(self, principal: Principal) -> None:
        if refusal := self.refusal(principal):
            raise refusal


def needs(
    *scopes: Scope, reseller: bool = False, whole_account: bool = False
) -> Callable[[View], View]:
    """Declares what an API handler needs. One that declares nothing answers nobody."""
    return lambda handler: declared(handler, Need(scopes, reseller, whole_account))


def public(view: View) -> View:
    """Declares that a route takes no principal: it is open, or checks a secret of its own."""
    return declared(view, None)


def declared(view: View, need: Need | None) -> View:
    view.need = need  # type: ignore[attr-defined]
    return view
