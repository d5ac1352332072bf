"""A person's own name, password, address and second factor."""

import itertools

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from accounts import activity
from accounts.fronts.front import Front, our_front, shared_front
from accounts.models import Account, User
from core.errors import NotFound, Refusal

NAME_STEM_LENGTH = 140


def create(name: str, email: str, password_hash: str) -> User:
    user = User(name=name.strip(), email=email.lower(), password=password_hash)
    try:
        with transaction.atomic():
            user.full_clean(validate_unique=False)
            user.save()
    except ValidationError as error:
        raise Refusal(" ".join(error.messages)) from None
    except IntegrityError:
        raise Refusal("This name is taken.") from None
    return user


def named(name: str) -> User:
    if user := User.objects.named(name).first():
        return user
    raise NotFound(f"Nobody signs in as {name!r}.")


def unused_name(wanted: str) -> str:
    numbered = (f"{wanted[:NAME_STEM_LENGTH]}{number}" for number in itertools.count(2))
    names = itertools.chain([wanted], numbered)
    return next(name for name in names if not User.objects.named(name).exists())


def accounts_of(user: User) -> list[Account]:
    return list(Account.objects.filter(memberships__user=user).order_by("memberships"))


def front_for(user: User) -> Front:
    return our_front() if user.is_staff else shared_front(accounts_of(user))


def record(user: User, deed: str) -> None:
    """What people do to their own way in concerns every account that it opens."""
    with activity.done_by(user):
        for account in accounts_of(user):
            activity.record(account, deed, account)


def set_password(user: User, password_hash: str) -> None:
    """This ends the person's sessions, password links and reset links."""
    user.password = password_hash
    user.save(update_fields=["password"])


def set_unconfirmed_email(user: User, email: str) -> None:
    EmailAddress.objects.filter(user=user).delete()
    user.email = email.lower()
    user.save(update_fields=["email"])


def has_confirmed_email(user: User) -> bool:
    return bool(EmailAddress.objects.filter(user=user, verified=True).exists())


def must_confirm_email(user: User) -> bool:
    return user.must_confirm_email and settings.MAIL_ENABLED


def needs_second_factor(user: User) -> bool:
    return bool(settings.PUBLIC_URL) and user.is_staff


def second_factors(user: User) -> int:
    kept = Authenticator.objects.filter(user=user)
    return int(kept.exclude(type=Authenticator.Type.RECOVERY_CODES).count())


@transaction.atomic
def reset_second_factor(user: User, actor: Account | None = None) -> None:
    if not Authenticator.objects.filter(user=user).delete()[0]:
        raise Refusal(f"{user} has no second factor.")
    for account in accounts_of(user):
        activity.record(account, f"Reset the second factor of {user}", actor)
