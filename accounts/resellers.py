"""What a reseller does with its customers."""

from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count, Q, QuerySet, Sum

from accounts import ledger, lifecycle
from accounts.access import keys
from accounts.access.principals import NotAllowed, Principal, Scope
from accounts.models import Account, ApiKey, Grant
from core.errors import IdempotencyConflict, NotFound, Refusal

MAX_CUSTOMERS = 10_000


class KeyExists(Refusal):
    status, code = 409, "KEY_EXISTS"


def customers_of(reseller_id: int) -> QuerySet[Account]:
    return Account.objects.filter(reseller_id=reseller_id).select_related("key")


def customer_totals(reseller_id: int) -> dict[str, Any]:
    return customers_of(reseller_id).aggregate(
        allowances=Sum("balance", default=0),
        customers=Count("pk"),
        suspended_customers=Count("pk", filter=Q(is_active=False, closed_at=None)),
    )


def find_customer(reseller_id: int, customer_id: int) -> Account:
    if customer := customers_of(reseller_id).filter(pk=customer_id).first():
        return customer
    raise NotFound("There is no such customer.")


def create_customer(
    principal: Principal, name: str, *, allowance: int = 0, password: str = "", **settings: Any
) -> Account:
    """`settings` are `email` and `api_access`.

    A way into the account would outlast the member or named key that made it, so they make none.
    """
    reseller, manages = principal.account(), Scope.MANAGE in principal.scopes
    if password and not manages:
        raise NotAllowed(
            "Only the main key can choose a customer's password. Leave it out, and have an owner"
            " invite the customer.",
            field="password",
        )
    if reseller.customers.filter(closed_at=None).count() >= MAX_CUSTOMERS:
        raise Refusal(f"A reseller can have at most {MAX_CUSTOMERS:,} customers.")
    if password:
        try:
            validate_password(password)
        except ValidationError as error:
            raise Refusal(" ".join(error.messages), field="password") from None
    return lifecycle.create_account(
        name,
        reseller=reseller,
        credits=allowance,
        password=password,
        actor=reseller,
        address_opens=manages,
        **settings,
    )


@transaction.atomic
def change_customer(
    reseller: Account,
    customer: Account,
    *,
    suspended: bool | None = None,
    api_access: bool | None = None,
    name: str | None = None,
    email: str | None = None,
) -> None:
    ledger.lock_payer(customer.pk)
    customer.refresh_from_db()
    if name is not None or email is not None:
        address = customer.email if email is None else email
        lifecycle.correct(customer, customer.name if name is None else name, address, reseller)
    if suspended is not None and suspended == customer.is_active:
        lifecycle.set_active(customer, not suspended, reseller)
    if api_access is not None and (
        api_access != customer.api_access or customer.api_access_requested_at
    ):
        lifecycle.set_api_access(customer, api_access, reseller)


@transaction.atomic
def grant_once(
    reseller: Account, customer: Account, amount: int, note: str, key: str
) -> tuple[Grant, bool]:
    """Move allowance, unless this key already has. Return the grant, and whether it is a replay."""
    # This locks the reseller too, so two uses of one key take turns whichever customers they name.
    customer.balance = ledger.lock_payer(customer.pk).balance
    if grant := Grant.objects.select_related("entry").filter(reseller=reseller, key=key).first():
        entry = grant.entry
        if (entry.account_id, entry.amount, entry.note) != (customer.pk, amount, note):
            raise IdempotencyConflict(
                "This Idempotency-Key was used for another customer, amount or note.",
                entry_id=entry.pk,
                original_request_at=entry.created_at,
            )
        return grant, True
    ledger.grant_allowance(reseller, customer, amount, note)
    entry = customer.entries.latest("pk")
    return Grant.objects.create(reseller=reseller, key=key, entry=entry), False


@transaction.atomic
def issue_customer_key(reseller: Account, customer: Account, *, replace: bool = False) -> str:
    ledger.lock_payer(customer.pk)
    if not replace and ApiKey.objects.filter(account=customer).exists():
        raise KeyExists(
            'This customer already has a key. Send "replace": true to revoke it and make another.'
        )
    return keys.issue_key(customer, reseller)
