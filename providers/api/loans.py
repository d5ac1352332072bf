from datetime import datetime

from django.http import HttpResponseBase
from rest_framework.request import Request

from accounts.access.principals import ResellersOnly, Scope, needs
from accounts.access.visibility import find
from accounts.api.authentication import KeyedView
from core import urls
from core.api.listings import Listing
from core.api.operations import Section
from core.api.shapes import MAX_ID, Id, Shape, given, shown
from providers.connections import credentials
from providers.connections.lending import loans
from sites.entries import read_address

operation = Section("Lending")


class Loan(Shape):
    """Only the lender's rows have `overlaps`."""

    id: int
    host: str
    kind: str = shown("The credential's, such as `google`.", source="credential.provider.kind")
    customer_id: int = shown(source="account_id")
    credential_id: int | None = shown(
        "Null for a customer's key.",
        source=lambda loan: loan.credential_id if hasattr(loan, "overlaps") else None,
    )
    through_copy: bool = shown(
        "The credential is the customer's own copy of a key that others hold too.",
        source="credential.confined",
    )
    overlaps: bool | None = shown(
        "Another customer has the host too. Null for a customer's key.",
        source=lambda loan: getattr(loan, "overlaps", None),
    )
    created_at: datetime


class Loans(Shape):
    loans: list[Loan]


def _host(text: str) -> str:
    return urls.host_of(read_address(text, "host"))


class LoanFilter(Shape):
    host: str = given(max=urls.MAX_LENGTH, parse=_host, lookup="host")
    customer_id: Id = given("For a reseller's key.", lookup="account_id")
    credential_id: Id = given("For a reseller's key.", lookup="credential_id")
    overlaps: bool | None = given("For a reseller's key.", lookup="overlaps")


class Wish(Shape):
    host: str = given("Without its subdomains.", max=urls.MAX_LENGTH, required=True)
    customer_id: Id = given(required=True)


class NewLoans(Shape):
    credential_id: Id = given(required=True)
    sites: list[Wish] = given(min=1, max=loans.AT_ONCE, required=True)
    replace: bool = given("Take each host from any other customer that has it.", default=False)


class LoanIds(Shape):
    ids: list[Id] = given(min=1, max=loans.AT_ONCE, each=MAX_ID, required=True)


class ReplacedCopies(Shape):
    replaced_count: int


class LoansView(KeyedView):
    @needs(Scope.READ, whole_account=True)
    @operation("list_loans", Listing("loans", Loan, LoanFilter))
    def get(self, request: Request) -> HttpResponseBase:
        """List the hosts that you lend, or that are lent to you."""
        if self.wanted().keys() - {"host"} and not self.principal.is_reseller:
            raise ResellersOnly
        if self.principal.is_reseller:
            return self.listed(loans.of_agency(self.principal.account_id))
        return self.listed(loans.borrowed_by(self.principal.account()))

    @needs(Scope.MANAGE, reseller=True)
    @operation("lend_sites", Loans, 404, 409, body=NewLoans)
    def post(self, request: Request) -> HttpResponseBase:
        """Lend a credential to customers, host by host.

        All are lent or none, and repeating the call is safe. It needs a reseller's key.
        """
        values = self.given()
        credential = find(self.principal, credentials.with_details(), pk=values["credential_id"])
        wishes = [loans.Wish(**site) for site in values["sites"]]
        lent = loans.lend(credential, wishes, self.principal.account(), replace=values["replace"])
        return self.answer(loans=lent)


class TakeBackView(KeyedView):
    @needs(Scope.MANAGE, reseller=True)
    @operation("take_back_sites", Loans, body=LoanIds)
    def post(self, request: Request) -> HttpResponseBase:
        """Take lent hosts back.

        The answer lists the loans that this call ended. It holds for queued URLs too.
        """
        ids = self.given()["ids"]
        ended = loans.take_back(self.principal.account_id, ids, self.principal.account())
        return self.answer(loans=ended)


class ReplaceCopiesView(KeyedView):
    @needs(Scope.MANAGE, reseller=True)
    @operation("replace_credential_copies", ReplacedCopies)
    def post(self, request: Request, credential_id: int) -> HttpResponseBase:
        """Replace customers' copies of a credential's key with loans.

        Each customer keeps its hosts, and the key is then stored in your account alone.
        """
        credential = find(self.principal, credentials.with_details(), pk=credential_id)
        return self.answer(
            replaced_count=loans.replace_copies(credential, self.principal.account())
        )
