"""Creating accounts, and switching their access on and off."""

import itertools
import re
import unicodedata

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from accounts import activity, ledger
from accounts.models import Account, Role, TeamRole, User
from accounts.people import members, users, ways_in
from core.errors import Forbidden, NotFound, Refusal

_SPACES = re.compile("[ \xa0\u2000-\u200b\u202f\u205f\u3000\ufeff]+")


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
    self_made: bool = False,
    address_opens: bool = True,
) -> Account:
    """An account with one owner of the same name, who cannot sign in until it has a password.

    A sandbox reseller's customer is a sandbox account too. Without `address_opens`, only the
    account gets the address, so no reset link goes there.
    """
    if api_access:
        _require_own_access(actor)
    name = _tidy(name)
    if reseller and reseller.role != Role.RESELLER:
        raise Refusal(f"{reseller} is not a reseller.")
    account = Account(
        name=name,
        role=role,
        reseller=reseller,
        email=email,
        sandbox=sandbox or bool(reseller and reseller.sandbox),
        api_access=api_access,
    )
    password_hash = make_password(password or None)
    try:
        with transaction.atomic():
            account.full_clean(validate_unique=False)
            account.save()
            # With no password yet, the invitation will say which name to sign in with.
            owner_name = account.name if password else users.unused_name(account.name)
            owner = users.create(owner_name, email if address_opens else "", password_hash)
            ways_in.share(owner, account.reseller_id)
            account.memberships.create(user=owner, role=TeamRole.OWNER)
            if self_made:
                User.objects.filter(pk=owner.pk).update(must_confirm_email=settings.MAIL_ENABLED)
                users.record(owner, "Signed up")
            else:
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


def sign_up(name: str, email: str, password: str) -> User:
    """A stranger's own account. If we can send mail, it opens once the address is confirmed."""
    account = create_account(name, email=email, password=password, self_made=True)
    return members.first_owner(account)


def correct(account: Account, name: str, email: str, actor: Account) -> None:
    """Its owner's name and address follow, where that person has not made them its own."""
    old_name, old_email = account.name, account.email
    name = name if name == old_name else _tidy(name)
    account.name, account.email = name, email
    try:
        with transaction.atomic():
            account.full_clean(validate_unique=False)
            account.save(update_fields=["name", "email"])
            members.follow(account, old_name, old_email)
            if name != old_name:
                activity.record(account, f"Renamed the account from {old_name} to {name}", actor)
            if email != old_email:
                change = f"from {old_email or 'none'} to {email or 'none'}"
                activity.record(account, f"Changed the account's address {change}", actor)
    except ValidationError as error:
        raise Refusal(" ".join(error.messages)) from None
    except IntegrityError:
        raise Refusal("This name is taken.") from None


def _tidy(name: str) -> str:
    """So that no two names differ only in what a page cannot show."""
    spaced = _SPACES.sub(" ", unicodedata.normalize("NFC", name.strip()))
    if not (tidy := spaced.strip()):
        raise Refusal("The name cannot be blank.", field="name")
    return tidy


def account_named(name: str) -> Account:
    try:
        return Account.objects.get_by_natural_key(name)
    except Account.DoesNotExist:
        raise NotFound(f"There is no account named {name!r}.") from None


def unused_name(stem: str) -> str:
    names = itertools.chain([stem], (f"{stem}{number}" for number in itertools.count(2)))
    return next(name for name in names if not is_taken(name))


def is_taken(name: str) -> bool:
    return Account.objects.filter(name__iexact=name).exists() or User.objects.named(name).exists()


def request_api_access(account: Account) -> None:
    waiting = Account.objects.filter(pk=account.pk, api_access=False, api_access_requested_at=None)
    waiting.filter(api_access_denied_at=None).update(api_access_requested_at=timezone.now())


@transaction.atomic
def set_api_access(account: Account, granted: bool, actor: Account | None = None) -> None:
    if granted:
        _require_own_access(actor)
    if granted or account.api_access_requested_at:
        account.api_access_denied_at = None if granted else timezone.now()
    account.api_access, account.api_access_requested_at = granted, None
    account.save(update_fields=["api_access", "api_access_requested_at", "api_access_denied_at"])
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
