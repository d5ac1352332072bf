"""Creating accounts, and switching their access on and off."""

import itertools

from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from accounts import activity, ledger
from accounts.models import Account, Role
from core.errors import Forbidden, NotFound, Refusal


def create_account(
    name: str,
    *,
    role: str = Role.CUSTOMER,
    reseller: Account | None = None,
    email: str = "",
    password: str | None = None,
    sandbox: bool = False,
    api_access: bool = False,
    credits: int = 0,
    actor: Account | None = None,
) -> Account:
    """A sandbox reseller's customer is a sandbox account too. No password means no sign-in yet."""
    if api_access:
        _require_own_access(actor)
    if not name.strip():
        raise Refusal("The name cannot be blank.", field="name")
    if reseller and reseller.role != Role.RESELLER:
        raise Refusal(f"{reseller} is not a reseller.")
    account = Account(
        name=name.strip(),
        role=role,
        reseller=reseller,
        email=email,
        password=make_password(password or None),
        sandbox=sandbox or bool(reseller and reseller.sandbox),
        api_access=api_access,
    )
    try:
        with transaction.atomic():
            account.full_clean(validate_unique=False)
            account.save()
            activity.record(account, f"Created the {role} account", actor)
            if credits and reseller:
                ledger.grant_allowance(reseller, account, credits, "Opening allowance", actor)
            elif credits:
                ledger.adjust(account, credits, "Opening credits", actor)
    except ValidationError as error:
        raise Refusal(" ".join(error.messages)) from None
    except IntegrityError:
        raise Refusal("This name is taken.") from None
    return account


def account_named(name: str) -> Account:
    try:
        return Account.objects.get_by_natural_key(name)
    except Account.DoesNotExist:
        raise NotFound(f"There is no account named {name!r}.") from None


def unused_name(stem: str) -> str:
    names = itertools.chain([stem], (f"{stem}{number}" for number in itertools.count(2)))
    return next(name for name in names if not Account.objects.filter(name__iexact=name).exists())


def request_api_access(account: Account) -> None:
    waiting = Account.objects.filter(pk=account.pk, api_access=False, api_access_requested_at=None)
    waiting.update(api_access_requested_at=timezone.now())


@transaction.atomic
def set_api_access(account: Account, granted: bool, actor: Account | None = None) -> None:
    if granted:
        _require_own_access(actor)
    account.api_access, account.api_access_requested_at = granted, None
    account.save(update_fields=["api_access", "api_access_requested_at"])
    activity.record(account, "Granted API access" if granted else "Denied API access", actor)


@transaction.atomic
def set_active(account: Account, active: bool, actor: Account | None = None) -> None:
    by_reseller = actor is not None and actor.role == Role.RESELLER
    by_operator = Account.objects.filter(
        pk=account.pk, is_active=False, suspended_by_reseller=False
    )
    if by_reseller:
        ledger.lock_payer(account.pk)
        if by_operator.exists():
            raise Forbidden("The operator suspended this account, so only they can restore it.")
    account.is_active, account.suspended_by_reseller = active, by_reseller and not active
    account.save(update_fields=["is_active", "suspended_by_reseller"])
    activity.record(account, "Restored the account" if active else "Suspended the account", actor)


def _require_own_access(actor: Account | None) -> None:
    if actor and actor.role == Role.RESELLER and not actor.api_access:
        raise Forbidden("You can give a customer API access once your own account has it.")


def set_password(account: Account, password: str) -> None:
    """This ends the account's sessions, and its invitation and reset links."""
    account.set_password(password)
    account.save(update_fields=["password"])
    activity.record(account, "Changed the password", account)


def set_email(account: Account, email: str, actor: Account) -> None:
    account.email = email
    account.save(update_fields=["email"])
    activity.record(account, "Changed the email address", actor)
