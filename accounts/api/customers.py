"""The reseller API: customers, their allowances and keys, and the pool."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.db.models import Q
from django.http import HttpResponseBase
from django.urls import path
from rest_framework.request import Request

from accounts import resellers
from accounts.access import keys
from accounts.access.principals import Need, Scope, needs
from accounts.api.authentication import KeyedView
from accounts.ledger import MAX_NOTE_LENGTH
from accounts.models import Account
from core.api.listings import Listing
from core.api.operations import ALWAYS_IDEMPOTENT, Section
from core.api.params import idempotency_key
from core.api.shapes import Credits, Email, Shape, given, shown
from core.errors import MalformedRequest

operation = Section("Resellers")


def _of_key(name: str) -> Callable[[Account], Any]:
    return lambda customer: getattr(getattr(customer, "key", None), name, None)


class Customer(Shape):
    id: int
    name: str = given(max=150)
    email: Email = given(blank=True)
    balance: Credits = shown("The allowance that is left.")
    suspended: bool = given(source=lambda customer: not customer.is_active)
    api_access: bool = given()
    sandbox: bool
    indexnow_key: str = shown("For the key file on the customer's sites.")
    key_hint: str | None = shown("The API key's last characters.", source=_of_key("hint"))
    key_last_used_at: datetime | None = shown(source=_of_key("last_used_at"))
    created_at: datetime


class CustomerFilter(Shape):
    name: str = given("A part of the name.", max=150, lookup="name__icontains")
    suspended: bool | None = given(lookup=lambda suspended: Q(is_active=not suspended))


class NewCustomer(Shape):
    name: str = given("Also the name to sign in with.", max=150, required=True)
    email: Email = given(blank=True)
    password: str = given("For the dashboard.", max=200, trim=False)
    allowance: Credits = given()
    api_access: bool = given(default=True)


class NewGrant(Shape):
    amount: Credits = given("A negative amount takes allowance back.", min=None, required=True)
    note: str = given(default="", blank=True, max=MAX_NOTE_LENGTH)


class Grant(Shape):
    entry_id: int = shown("The entry in the customer's ledger.", source="entry.id")
    customer_id: int = shown(source="customer.id")
    amount: Credits = shown(source="entry.amount")
    balance: Credits = shown("The customer's balance now.", source="customer.balance")
    replayed: bool


class KeyRequest(Shape):
    replace: bool = given("Revoke the key there is.", default=False)


class CustomerKey(Shape):
    customer_id: int
    api_key: str = shown("Shown only this once.")


class Pool(Shape):
    balance: Credits = shown("Your credits, which back every customer's charges.")
    allowances: Credits = shown("What your customers have left, added up.")
    customers: int
    suspended_customers: int


CUSTOMERS = Listing("customers", Customer, CustomerFilter)


class CustomersView(KeyedView):
    @needs(Scope.READ, reseller=True, whole_account=True)
    @operation("list_customers", CUSTOMERS)
    def get(self, request: Request) -> HttpResponseBase:
        """List customers."""
        return self.listed(resellers.customers_of(self.principal.account_id))

    @needs(Scope.CUSTOMERS, reseller=True, whole_account=True)
    @operation("create_customer", Customer, 201, body=NewCustomer)
    def post(self, request: Request) -> HttpResponseBase:
        """Create a customer."""
        return self.answer(resellers.create_customer(self.principal, **self.given()))


class CustomerView(KeyedView):
    @needs(Scope.READ, reseller=True, whole_account=True)
    @operation("get_customer", Customer)
    def get(self, request: Request, customer_id: int) -> HttpResponseBase:
        """Read a customer."""
        return self.answer(resellers.find_customer(self.principal.account_id, customer_id))

    @needs(Scope.CUSTOMERS, reseller=True, whole_account=True)
    @operation("change_customer", Customer, body=Customer)
    def patch(self, request: Request, customer_id: int) -> HttpResponseBase:
        """Correct a customer's name or address, suspend or restore it, or set API access."""
        changes = self.given()
        if "email" in changes:  # Password links go there.
            Need((Scope.MANAGE,)).check(self.principal)
        customer = resellers.find_customer(self.principal.account_id, customer_id)
        resellers.change_customer(self.principal.account(), customer, **changes)
        return self.answer(customer)


class AllowanceView(KeyedView):
    @needs(Scope.CUSTOMERS, reseller=True, whole_account=True)
    @operation(
        "grant_allowance", Grant, 201, 200, 409, body=NewGrant, parameters=[ALWAYS_IDEMPOTENT]
    )
    def post(self, request: Request, customer_id: int) -> HttpResponseBase:
        """Grant allowance, or take it back."""
        key = idempotency_key(request)
        fields = self.given()
        customer = resellers.find_customer(self.principal.account_id, customer_id)
        if key is None:
            raise MalformedRequest(
                "Send an Idempotency-Key header, so that a retry cannot move the allowance twice.",
                field="Idempotency-Key",
            )
        grant, replayed = resellers.grant_once(
            self.principal.account(), customer, key=key, **fields
        )
        status = 200 if replayed else 201
        return self.answer(None, status, entry=grant.entry, customer=customer, replayed=replayed)


class CustomerKeyView(KeyedView):
    @needs(Scope.MANAGE, reseller=True)
    @operation("issue_customer_key", CustomerKey, 201, 409, body=KeyRequest)
    def post(self, request: Request, customer_id: int) -> HttpResponseBase:
        """Issue a customer's API key."""
        fields = self.given()
        customer = resellers.find_customer(self.principal.account_id, customer_id)
        key = resellers.issue_customer_key(self.principal.account(), customer, **fields)
        return self.answer(customer_id=customer.pk, api_key=key)

    @needs(Scope.MANAGE, reseller=True)
    @operation("revoke_customer_key", Customer)
    def delete(self, request: Request, customer_id: int) -> HttpResponseBase:
        """Revoke a customer's API key."""
        customer = resellers.find_customer(self.principal.account_id, customer_id)
        keys.revoke_key(customer, self.principal.account())
        return self.answer(resellers.find_customer(self.principal.account_id, customer_id))


class PoolView(KeyedView):
    @needs(Scope.READ, reseller=True, whole_account=True)
    @operation("get_pool", Pool)
    def get(self, request: Request) -> HttpResponseBase:
        """Read the pool beside the allowances outstanding."""
        totals = resellers.customer_totals(self.principal.account_id)
        return self.answer(balance=self.principal.balance, **totals)


urlpatterns = [
    path("customers", CustomersView.as_view()),
    path("customers/<id:customer_id>", CustomerView.as_view()),
    path("customers/<id:customer_id>/allowance", AllowanceView.as_view()),
    path("customers/<id:customer_id>/key", CustomerKeyView.as_view()),
    path("pool", PoolView.as_view()),
]
