"""Trial credits: once for each verified address, and once for each account."""

import hashlib
import re
from contextlib import suppress
from typing import Any

from allauth.account.models import EmailAddress
from django.db import IntegrityError, transaction

from accounts import activity, ledger
from accounts.models import Account, EntryKind
from accounts.people import members
from billing import sale
from billing.models import Trial
from core import options
from core.money import format_credits

_GMAIL = ("gmail.com", "googlemail.com")


def notice(instance: EmailAddress, **_: Any) -> None:
    """An address is saved, whichever link has verified it."""
    if instance.verified and (account := members.founded_by(instance.user)):
        grant(account, instance.email)


@transaction.atomic
def grant(account: Account, verified_address: str) -> int:
    """Return how much was given, which may be nothing."""
    if not (amount := options.current().trial_credits):
        return 0
    payer = ledger.lock_payer(account.pk)
    account.refresh_from_db()
    if not (account.is_active and sale.may_buy(account)):
        return 0
    try:
        with transaction.atomic():
            Trial.objects.create(digest=_digest(verified_address), account=account)
    except IntegrityError:
        return 0
    ledger.add_paid(payer, amount, EntryKind.TRIAL, "")
    activity.record(account, f"Added {format_credits(amount)} trial credits", account)
    return amount


def _digest(address: str) -> str:
    """The spellings that commonly reach one mailbox count as one. Part of the stored format."""
    name, _, domain = address.lower().rpartition("@")
    name = re.sub(r'["\\]', "", name).partition("+")[0]
    with suppress(UnicodeError):  # As it is written when mail is sent.
        domain = domain.encode("idna").decode()
    if domain in _GMAIL:
        name, domain = name.replace(".", ""), _GMAIL[0]
    return hashlib.sha256(f"trial {name}@{domain}".encode()).hexdigest()
