"""One-time links by which an account's owner chooses its password."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts import activity, ledger
from accounts.models import Account, Invitation
from core.errors import NotFound

LIFETIME = timedelta(days=7)


@transaction.atomic
def invite(account: Account, actor: Account | None = None) -> str:
    """Return the link's token, which cannot be read again. Earlier links stop working."""
    token = secrets.token_urlsafe(24)
    fresh = {
        "digest": _digest(token),
        "password_digest": _digest(account.password),
        "expires_at": timezone.now() + LIFETIME,
    }
    Invitation.objects.update_or_create(account=account, defaults=fresh)
    activity.record(account, "Made an invitation link", actor)
    return token


def invited(token: str) -> Account:
    """A link dies with any change of the password, its own use included."""
    open_ones = Invitation.objects.filter(expires_at__gt=timezone.now(), account__is_active=True)
    found = open_ones.select_related("account").filter(digest=_digest(token)).first()
    if found is None or found.password_digest != _digest(found.account.password):
        raise NotFound("This link has been used, replaced by a newer one, or has expired.")
    return found.account


def accept(token: str, password: str) -> Account:
    account = invited(token)
    account.set_password(password)  # Slow, so before the lock.
    with transaction.atomic():
        ledger.lock_payer(account.pk)
        invited(token)
        account.save(update_fields=["password"])
        activity.record(account, "Set a password by invitation", account)
    return account


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
