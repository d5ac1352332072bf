"""Ways in that someone else may hold: a password, an address, a second factor, a session, a link.

Whoever could once sign in as a person may have left any of them behind. The person therefore
gives them all up before getting an account that this someone does not control.
"""

from typing import Any

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from allauth.mfa.signals import authenticator_added
from django.db import transaction
from django.dispatch import receiver

from accounts.fronts.front import our_front
from accounts.models import Account, Invitation, Role, User
from accounts.people import users


def lock(user: User) -> None:
    """Letting someone in as a person takes turns with that person's joining another account."""
    user.refresh_from_db(from_queryset=User.objects.select_for_update(no_key=True))


def agency_of(account: Account) -> int | None:
    return account.pk if account.role == Role.RESELLER else account.reseller_id


def share(user: User, account_id: int | None) -> None:
    """Note that this account can get in. Of an agency and its customer, the customer is kept."""
    known = user.known_to
    if account_id and (known is None or known.customers.filter(pk=account_id).exists()):
        user.known_to_id = account_id
        user.save(update_fields=["known_to"])


def share_with_host(user: User) -> None:
    """An agency can read the passwords and links that pass through its host name."""
    if users.front_for(user).origin != our_front().origin:
        share(user, agency_of(users.accounts_of(user)[0]))


def must_renew(user: User, joining: Account) -> bool:
    """Whether joining would give the account to someone who can sign in as this person."""
    in_charge = (joining.pk, joining.reseller_id)
    if user.known_to_id:
        return user.known_to_id not in in_charge
    # An agency can pass a password on, or read one at its host name, without our hearing of it.
    accounts = users.accounts_of(user)
    agencies = {agency_of(account) for account in accounts}
    if len(agencies) != 1 or agencies & {*in_charge, None}:
        return False
    is_customer = any(account.reseller_id for account in accounts)
    return is_customer or users.front_for(user).origin != our_front().origin


def renew(user: User, password_hash: str, keep_address: bool = False) -> None:
    """Leave this password as the only way in. It ends every session and reset link by itself."""
    users.set_password(user, password_hash)
    Authenticator.objects.filter(user=user).delete()
    Invitation.objects.filter(user=user).delete()
    if keep_address:
        EmailAddress.objects.filter(user=user).exclude(email=user.email).delete()
    else:
        users.set_unconfirmed_email(user, "")


@receiver(authenticator_added)
@transaction.atomic
def _drop_late_factor(user: User, authenticator: Authenticator, **_: Any) -> None:
    """A request that was under way during `renew` must not leave a factor behind."""
    stored = User.objects.select_for_update(no_key=True).get(pk=user.pk)
    if stored.password != user.password:
        Authenticator.objects.filter(pk=authenticator.pk).delete()
