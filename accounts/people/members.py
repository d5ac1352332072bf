"""Who belongs to an account, and as what. An account always keeps an owner.

Its first owner is the one who has belonged longest, and its address follows that owner's.
"""

from allauth.account.models import EmailAddress
from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.db.models import Max, OuterRef, Q, QuerySet, Subquery

from accounts import activity, ledger
from accounts.access.principals import EVERY_SCOPE, Principal, Scope
from accounts.models import Account, Invitation, Membership, Role, TeamRole, User
from accounts.people import users, ways_in
from core.errors import NotFound, Refusal

SCOPES: dict[str, frozenset[str]] = {
    TeamRole.OWNER: EVERY_SCOPE,
    TeamRole.MEMBER: EVERY_SCOPE - {Scope.MANAGE},
    TeamRole.VIEWER: frozenset({Scope.READ}),
}
AS_A: dict[str, str] = {
    TeamRole.OWNER: "an owner",
    TeamRole.MEMBER: "a member",
    TeamRole.VIEWER: "a viewer",
}


def principal(account: Account, role: str) -> Principal:
    return Principal.of(account)._replace(scopes=SCOPES[role])


def owners(account: Account) -> QuerySet[User]:
    owning = User.objects.filter(memberships__account=account, memberships__role=TeamRole.OWNER)
    return owning.order_by("memberships")


def first_owner(account: Account) -> User:
    if owner := owners(account).first():
        return owner
    raise Refusal(f"Nobody belongs to {account} any more.")


def founded_by(user: User) -> Account | None:
    """The oldest account whose first owner this is."""
    return next((one for one in users.accounts_of(user) if owners(one).first() == user), None)


def addresses(account: Account) -> list[str]:
    """Where the account's notices go."""
    known = [account.email, *owners(account).values_list("email", flat=True)]
    return list({email.lower(): email for email in reversed(known) if email}.values())[::-1]


def verified_addresses(account: Account) -> list[str]:
    confirmed = EmailAddress.objects.filter(user__in=owners(account), verified=True)
    return list(confirmed.values_list("email", flat=True))


def belongs_elsewhere(user: User, account: Account) -> bool:
    return user.memberships.exclude(account=account).exists()


def awaits_address(user: User) -> bool:
    """An address that a reseller's member typed opens nothing until an owner has used it."""
    return not (user.email or user.has_usable_password())


def with_last_sign_in(accounts: QuerySet[Account]) -> QuerySet[Account]:
    theirs = Membership.objects.filter(account=OuterRef("pk")).values("account")
    latest = theirs.annotate(latest=Max("user__last_login")).values("latest")
    return accounts.annotate(last_login=Subquery(latest))


def follow(account: Account, old_name: str, old_email: str) -> None:
    """Correct the first owner along with the account, in what that person has not made its own."""
    owner = owners(account).first()
    if owner is None:
        return
    ways_in.lock(owner)
    if belongs_elsewhere(owner, account):
        return
    namesakes = User.objects.named(account.name).exclude(pk=owner.pk)
    if owner.name == old_name and owner.last_login is None and not namesakes.exists():
        User.objects.filter(pk=owner.pk).update(name=account.name)
    is_followed = owner.email == old_email.lower() or awaits_address(owner)
    if is_followed and old_email.lower() != account.email.lower():
        # A link that went to the wrong address must not open the account.
        account.invitations.filter(user=owner, mailed=True).delete()
        if not users.has_confirmed_email(owner):
            users.set_unconfirmed_email(owner, account.email)
            ways_in.share(owner, account.reseller_id)


def email_changed(user: User) -> None:
    for account in users.accounts_of(user):
        if owners(account).first() == user:
            Account.objects.filter(pk=account.pk).update(email=user.email)


@transaction.atomic
def set_role(membership: Membership, role: str, actor: Account) -> None:
    _lock(membership)
    if role == membership.role:
        return
    if membership.role == TeamRole.OWNER:
        _step_down(membership)
    membership.role = role
    membership.save(update_fields=["role"])
    activity.record(membership.account, f"Made {membership.user} {AS_A[role]}", actor)


@transaction.atomic
def remove(membership: Membership, actor: Account) -> list[Account]:
    """Every request reads the membership, so its access ends with the next.

    Return the customers that a reseller's person had got into. It is shut out of those too, except
    where it is the only owner.
    """
    account, user = membership.account, membership.user
    doors = _customers_open_to(membership)
    family = Account.objects.filter(pk__in=[account.pk, *(one.pk for one in doors)])
    list(family.select_for_update(no_key=True).order_by("pk").values_list("pk"))
    _lock(membership)
    if membership.role == TeamRole.OWNER:
        _step_down(membership)
    account.invitations.filter(user=user).delete()
    membership.delete()
    deed = "Left the account" if user == activity.person() else f"Removed {user}"
    activity.record(account, deed, actor)
    for customer in doors:
        _shut_out(membership, customer, actor)
    return doors


@transaction.atomic
def remove_everyone(account: Account) -> None:
    """Whoever belongs to no other account is forgotten, and so are those who left earlier."""
    own_lines = account.activity.filter(actor=account, user__isnull=False)
    people = {
        *account.memberships.values_list("user", flat=True),
        *own_lines.values_list("user", flat=True).distinct(),
    }
    account.invitations.all().delete()
    account.memberships.all().delete()
    User.objects.filter(pk__in=people, memberships=None).delete()


def _address_of(staff: Membership) -> str:
    """Not one that colleagues share, nor one that a viewer may have copied from a customer."""
    user = staff.user
    believed = staff.role != TeamRole.VIEWER or users.has_confirmed_email(user)
    colleagues = staff.account.memberships.exclude(user=user)
    return user.email if believed and not colleagues.filter(user__email=user.email).exists() else ""


def _customers_open_to(staff: Membership) -> list[Account]:
    """Those that a reseller's person has got into since joining it, by name or by address."""
    theirs = Q(user=staff.user)
    if address := _address_of(staff):
        theirs |= Q(user__email=address) | Q(account__email__iexact=address)
    since = Membership.objects.filter(
        theirs, account__reseller=staff.account, created_at__gte=staff.created_at
    )
    return list(Account.objects.filter(pk__in=since.values("account")).order_by("pk"))


def _shut_out(staff: Membership, customer: Account, actor: Account) -> None:
    since = customer.memberships.filter(created_at__gte=staff.created_at)
    own = since.filter(user=staff.user).first()
    if own and owners(customer).exclude(pk=staff.user_id).exists():
        remove(own, actor)
    if not (address := _address_of(staff)):
        return
    Account.objects.filter(pk=customer.pk, email__iexact=address).update(email="")
    customer.invitations.filter(email=address).delete()
    for double in since.filter(user__email=address).exclude(user=staff.user):
        ways_in.lock(double.user)
        if double.user.known_to_id in (customer.pk, staff.account_id):
            ways_in.renew(double.user, make_password(None))
            Invitation.objects.filter(made_by=double.user).delete()
            deed = f"Ended the sign-in of {double.user}, who had the address of {staff.user}"
            activity.record(customer, deed, actor)


def _lock(membership: Membership) -> None:
    ledger.lock_payer(membership.account_id)
    try:
        membership.refresh_from_db()
    except Membership.DoesNotExist:
        raise NotFound("There is no such person in this account.") from None


def _step_down(membership: Membership) -> None:
    account, user = membership.account, membership.user
    heir = owners(account).exclude(pk=user.pk).first()
    if heir is None:
        raise Refusal(f"{user} is the only owner. Make someone else an owner first.")
    if account.email.lower() == user.email:
        Account.objects.filter(pk=account.pk).update(email=heir.email)
    # The links that it made would be a way back in.
    reached = (
        Q() if account.role == Role.ADMIN else Q(account=account) | Q(account__reseller=account)
    )
    Invitation.objects.filter(reached, made_by=user).delete()
