"""An account's people, and the links that let them in."""

from dataclasses import replace

from allauth.core import ratelimit
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache

from accounts import resellers
from accounts.access import invitations
from accounts.access.principals import Scope
from accounts.access.visibility import find, visible
from accounts.fronts.front import Front, front_of, our_front
from accounts.models import Account, Invitation, Membership, TeamRole, User
from accounts.people import members, users
from core.errors import Refusal
from dashboard.shared import paging
from dashboard.shared.access import (
    PageRequest,
    act_from,
    action,
    form_page,
    page,
    public_url,
    refusals_to,
)
from dashboard.sign_in import mails
from dashboard.team.forms import InviteForm, RoleForm


@form_page(Scope.MANAGE, to_read=Scope.READ, logged=False)
def team(request: PageRequest) -> HttpResponse:
    form = InviteForm(request.POST or None)
    if form.is_valid():
        with refusals_to(form):
            token = invitations.invite_to_join(
                request.account, actor=request.actor, **form.cleaned_data
            )
            return _deliver(request, token)
    context = {
        "form": form,
        "people": visible(request.principal, Membership).select_related("user").order_by("pk"),
        "invited": invitations.to_join(request.account).order_by("pk"),
        "roles": TeamRole.choices,
        "manages": Scope.MANAGE in request.principal.scopes,
    }
    return render(request, "dashboard/team/people.html", context)


@page(Scope.READ)
def log(request: PageRequest) -> HttpResponse:
    account = request.account
    lines = account.activity.filter(actor__in=[account.pk, account.reseller_id or 0])
    rows = paging.paginate(request, lines.select_related("actor", "user"))
    return render(request, "dashboard/team/log.html", {"rows": rows})


@action(Scope.MANAGE, logged=False)
def set_role(request: PageRequest, membership_id: int) -> HttpResponse:
    membership = find(request.principal, Membership, pk=membership_id)
    if not (form := RoleForm(request.POST)).is_valid():
        raise Refusal("Choose owner, member or viewer.")
    members.set_role(membership, role := form.cleaned_data["role"], request.actor)
    messages.success(request, f"{membership.user} is {members.AS_A[role]}.")
    return redirect("team")


@action(Scope.MANAGE, logged=False)
def remove(request: PageRequest, membership_id: int) -> HttpResponse:
    membership = find(request.principal, Membership, pk=membership_id)
    customers = members.remove(membership, request.actor)
    if membership.user == request.user:
        act_from(request, None)
        return redirect("accounts")
    advice = "Replace any API key or report link that they have seen."
    messages.success(request, f"{membership.user} is removed, and can no longer get in. {advice}")
    if customers:
        messages.warning(request, _about_customers(membership.user, customers))
    return redirect("team")


@action(Scope.MANAGE, logged=False)
def password_link(request: PageRequest, membership_id: int) -> HttpResponse:
    user = find(request.principal, Membership, pk=membership_id).user
    return _deliver(request, invitations.invite(request.account, request.actor, user))


@action(Scope.MANAGE, reseller=True, logged=False)
def invite_customer(request: PageRequest, customer_id: int) -> HttpResponse:
    account = resellers.find_customer(request.account.pk, customer_id)
    if not account.is_active:
        raise Refusal(f"{account} is suspended, so a link would not work. Restore it first.")
    return _deliver(request, invitations.invite(account, request.actor))


@never_cache
@page(Scope.MANAGE)
def invited(request: PageRequest, invitation_id: int) -> HttpResponse:
    found = find(request.principal, invitations.unexpired(), pk=invitation_id)
    token = invitations.token_for(found, request.user)
    link = token and _link(_front(found), token)
    if link and not settings.PUBLIC_URL:
        link = public_url(request, link.removeprefix(our_front().origin))
    context = {
        "invitation": found,
        "link": link,
        "as_a": members.AS_A[found.role],
        "wanted": settings.MAIL_ENABLED and found.email,
    }
    return render(request, "dashboard/team/invited.html", context)


@action(Scope.MANAGE, logged=False)
def withdraw(request: PageRequest, invitation_id: int) -> HttpResponse:
    found = find(request.principal, Invitation, pk=invitation_id)
    invitations.withdraw(found, request.actor)
    messages.success(request, "The link no longer works.")
    own = found.account == request.account
    return redirect("team") if own else redirect("customer", found.account_id)


def _about_customers(user: User, customers: list[Account]) -> str:
    said = (
        f"{user} had a place in these customers, by name or by address: {_names(customers)}."
        " Check the address, people and keys of each, and invite it again if it has no password."
    )
    if kept := [one for one in users.accounts_of(user) if one in customers]:
        said += f" {user} can still get into {_names(kept)}, until an owner there removes them."
    return said


def _names(accounts: list[Account]) -> str:
    more = f" and {len(accounts) - 10:,} more" if len(accounts) > 10 else ""
    return ", ".join(one.name for one in accounts[:10]) + more


def _deliver(request: PageRequest, token: str) -> HttpResponse:
    """The link has a page of its own, so that reloading makes no other."""
    made = invitations.invited(token)
    wanted = settings.MAIL_ENABLED and made.email
    if wanted and ratelimit.consume(request, action="invite", key=str(request.actor.pk)):
        front = _recipients_front(made)
        mailed = mails.send(
            front,
            made.email,
            f"Your account at {front.name}" if made.user else f"An invitation to {front.name}",
            "invitation",
            invitation=made,
            as_a=members.AS_A[made.role],
            link=_link(front, token),
            days=invitations.LIFETIME.days,
        )
        Invitation.objects.filter(pk=made.pk).update(mailed=mailed)
    return redirect("invited", made.pk)


def _front(invitation: Invitation) -> Front:
    return users.front_for(invitation.user) if invitation.user else front_of(invitation.account)


def _recipients_front(invitation: Invitation) -> Front:
    """Someone who signs in elsewhere already must not be led to do so at an agency's host."""
    front = _front(invitation)
    known = User.objects.filter(email=invitation.email)
    if invitation.user or all(users.front_for(one).origin == front.origin for one in known[:50]):
        return front
    return replace(front, origin=our_front().origin)


def _link(front: Front, token: str) -> str:
    return front.entrance(reverse("invitation", args=[token]))


urlpatterns = [
    path("team", team, name="team"),
    path("team/log", log, name="team-log"),
    path("team/<id:membership_id>/role", set_role, name="member-role"),
    path("team/<id:membership_id>/remove", remove, name="member-remove"),
    path("team/<id:membership_id>/password-link", password_link, name="member-password-link"),
    path("team/invitations/<id:invitation_id>", invited, name="invited"),
    path("team/invitations/<id:invitation_id>/withdraw", withdraw, name="invitation-withdraw"),
    path("customers/<id:customer_id>/invite", invite_customer, name="invite"),
]
