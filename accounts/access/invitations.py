"""One-time links. One kind lets a person join an account; the other chooses a person's password."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts import activity, ledger
from accounts.models import Account, Invitation, Membership, TeamRole, User
from accounts.people import members, users, ways_in
from core.encryption import decrypt, encrypt
from core.errors import NotFound, Refusal

LIFETIME = timedelta(days=7)
MAX_PEOPLE = 200


@transaction.atomic
def invite(account: Account, actor: Account | None = None, user: User | None = None) -> str:
    """A password link for `user`, or else for the first owner. Its earlier ones stop working."""
    ledger.lock_payer(account.pk)
    user = user or members.first_owner(account)
    ways_in.lock(user)
    if actor and not actor.is_staff:
        if members.belongs_elsewhere(user, account):
            raise Refusal(
                f"{user} also belongs to another account, which such a link would open too. They"
                " can reset their password from the sign-in page, or the operator can."
            )
        ways_in.share(user, actor.pk)
    if members.awaits_address(user) and user == members.first_owner(account):
        users.set_unconfirmed_email(user, account.email)
    Invitation.objects.filter(user=user).delete()
    activity.record(account, f"Made a password link for {user}", actor)
    digest = _digest(user.password)
    return _make(account, TeamRole.OWNER, user.email, user=user, password_digest=digest)


@transaction.atomic
def invite_to_join(account: Account, role: str, email: str, actor: Account) -> str:
    """An earlier invitation to the same address stops working."""
    ledger.lock_payer(account.pk)
    if email := email.lower():
        account.invitations.filter(user=None, email=email).delete()
    if account.memberships.count() + to_join(account).count() >= MAX_PEOPLE:
        raise Refusal(f"An account can have at most {MAX_PEOPLE} people and open invitations.")
    activity.record(account, f"Invited {email or 'someone'} as {members.AS_A[role]}", actor)
    return _make(account, role, email)


def unexpired() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now())


def to_join(account: Account) -> QuerySet[Invitation]:
    return unexpired().filter(account=account, user=None)


def token_for(invitation: Invitation, user: User) -> str | None:
    """Only its maker reads a link again, so only the maker's leaving has to end it."""
    if invitation.made_by_id != user.pk or _is_overtaken(invitation):
        return None
    return str(decrypt(invitation.encrypted_token))


def withdraw(invitation: Invitation, actor: Account) -> None:
    if Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        deed = f"Withdrew the invitation of {invitation.email or 'someone'}"
        activity.record(invitation.account, deed, actor)


def invited(token: str) -> Invitation:
    open_ones = unexpired().filter(account__is_active=True).select_related("account", "user")
    found = open_ones.filter(digest=_digest(token)).first()
    if found is None or _is_overtaken(found):
        raise NotFound("This link has been used, replaced by a newer one, or has expired.")
    return found


def choose_password(token: str, password: str) -> User:
    password_hash = make_password(password)  # Slow, so before the lock.
    with transaction.atomic():
        invitation = _use(token)
        assert invitation.user is not None
        users.set_password(invitation.user, password_hash)
        users.record(invitation.user, "Set a password by invitation")
    return invitation.user


def join_as_new(token: str, name: str, password: str) -> User:
    password_hash = make_password(password)
    with transaction.atomic():
        invitation = _use(token)
        user = users.create(name, invitation.email, password_hash)
        # An agency can use its own invitation, and then pass the name and password on.
        ways_in.share(user, ways_in.agency_of(invitation.account))
        _admit(invitation, user)
    return user


def costs_address(invitation: Invitation, user: User) -> bool:
    """An unconfirmed one may be that of whoever made the person, and reset links go there."""
    is_vouched_for = user.must_confirm_email or user.email in ("", invitation.email)
    return settings.MAIL_ENABLED and not (is_vouched_for or users.has_confirmed_email(user))


def join(token: str, user: User, new_password: str = "", keep_address: bool = False) -> None:
    """Whoever had a way into the person's other accounts must not get this one too."""
    password_hash = new_password and make_password(new_password)
    with transaction.atomic():
        invitation = _use(token)
        account = invitation.account
        ways_in.lock(user)
        if user.memberships.filter(account=account).exists():
            raise Refusal(f"You belong to {account} already, so the link is still unused.")
        if password_hash:
            _start_afresh(user, account, password_hash, keep_address)
        elif ways_in.must_renew(user, account):
            raise Refusal(f"Choose a new password to join {account}.")
        elif costs_address(invitation, user):
            users.set_unconfirmed_email(user, "")
        Invitation.objects.filter(user=user).delete()
        _admit(invitation, user)


def _start_afresh(user: User, joining: Account, password_hash: str, keep_address: bool) -> None:
    if users.second_factors(user):
        users.record(user, "Removed their second factors, to join another account")
    ways_in.renew(user, password_hash, keep_address)
    # Within one agency, it may be the agency that chose this password too.
    agencies = {ways_in.agency_of(one) for one in (joining, *users.accounts_of(user))}
    user.known_to_id = agencies.pop() if len(agencies) == 1 else None
    user.save(update_fields=["known_to"])


def _make(account: Account, role: str, email: str, **more: Any) -> str:
    token = secrets.token_urlsafe(24)
    account.invitations.create(
        role=role,
        email=email,
        made_by=activity.person(),
        digest=_digest(token),
        encrypted_token=encrypt(token),
        expires_at=timezone.now() + LIFETIME,
        **more,
    )
    return token


def _is_overtaken(invitation: Invitation) -> bool:
    """A password link dies with any change of the password."""
    user = invitation.user
    return user is not None and invitation.password_digest != _digest(user.password)


def _use(token: str) -> Invitation:
    ledger.lock_payer(invited(token).account_id)
    invitation = invited(token)
    invitation.delete()
    return invitation


def _admit(invitation: Invitation, user: User) -> None:
    account = invitation.account
    Membership.objects.create(account=account, user=user, role=invitation.role)
    with activity.done_by(user):
        activity.record(account, f"Joined as {members.AS_A[invitation.role]}", account)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
