"""Opening an invitation."""

from allauth.account.adapter import get_adapter
from allauth.account.utils import perform_login
from allauth.core import ratelimit
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from accounts import brands
from accounts.access import invitations
from accounts.access.principals import public
from accounts.models import Invitation, User
from accounts.people import members, users, ways_in
from core.errors import NotFound, Refusal
from dashboard.shared import agency_hosts
from dashboard.shared.access import act_from, refusals_to
from dashboard.shared.errors import elsewhere, problem
from dashboard.sign_in.forms import FreshStartForm, NewPasswordForm, NewPersonForm


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    try:
        found = invitations.invited(token)
        welcome = found.user is None or agency_hosts.admits(request, found.user)
        if not (welcome and agency_hosts.serves(request, found.account)):
            return elsewhere(request)
        return (_choose_password if found.user else _join)(request, found, token)
    except NotFound as refusal:
        return problem(request, 404, "Ask for a new invitation", refusal.message)


def _choose_password(request: HttpRequest, found: Invitation, token: str) -> HttpResponse:
    form = NewPasswordForm(request.POST or None)
    if form.is_valid():
        return _sign_in(request, invitations.choose_password(token, form.cleaned_data["password1"]))
    context: dict[str, object] = {"form": form, "person": found.user, "title": "Welcome"}
    context |= {"brand": brands.brand_of(found.account)}
    return render(request, "dashboard/auth/choose_password.html", context)


def _join(request: HttpRequest, found: Invitation, token: str) -> HttpResponse:
    if isinstance(request.user, User):
        return _join_as_known(request, request.user, found, token)
    form = NewPersonForm(request.POST or None)
    if form.is_valid():
        given = form.cleaned_data
        with refusals_to(form):
            user = invitations.join_as_new(token, given["username"], given["password1"])
            return _sign_in(request, user)
    return _join_page(request, found, form=form)


def _join_as_known(request: HttpRequest, user: User, found: Invitation, token: str) -> HttpResponse:
    posted, form = request.method == "POST", None
    if ways_in.must_renew(user, found.account):
        if posted and not ratelimit.consume(request, action="change_password", user=user):
            return problem(request, 429, "Too many attempts", "Wait a minute, then try again.")
        form = FreshStartForm(user, request.POST if posted else None)
    if not posted or (form and not form.is_valid()):
        if form:
            return _join_page(request, found, form=form, factors=users.second_factors(user))
        return _join_page(request, found, costs_address=invitations.costs_address(found, user))
    given = form.cleaned_data if form else {}
    try:
        invitations.join(token, user, given.get("password1", ""), bool(given.get("own_address")))
    except Refusal as refusal:
        messages.warning(request, refusal.message)
    else:
        if form:
            update_session_auth_hash(request, user)
            get_adapter().send_notification_mail("account/email/password_changed", user)
        act_from(request, found.account)
    return redirect("overview")


def _join_page(request: HttpRequest, found: Invitation, **context: object) -> HttpResponse:
    context |= {"account": found.account, "as_a": members.AS_A[found.role]}
    context |= {"brand": brands.brand_of(found.account)}
    return render(request, "dashboard/auth/join.html", context)


def _sign_in(request: HttpRequest, user: User) -> HttpResponse:
    """Through allauth, which still asks for a second factor."""
    response: HttpResponse = perform_login(request, user)
    return response


urlpatterns = [path("invitation/<slug:token>", public(invitation), name="invitation")]
