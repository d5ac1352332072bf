"""Opening an invitation."""

from allauth.account.utils import perform_login
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from accounts import brands
from accounts.access import invitations
from accounts.access.principals import public
from accounts.models import Invitation, User
from accounts.people import members
from core.errors import NotFound, Refusal
from dashboard.shared import agency_hosts
from dashboard.shared.access import act_from, refusals_to
from dashboard.shared.errors import elsewhere, problem
from dashboard.sign_in.forms import NewPasswordForm, NewPersonForm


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
    form = NewPersonForm(request.POST or None)
    if isinstance(request.user, User):
        if request.method == "POST":
            try:
                invitations.join(token, request.user)
            except Refusal as refusal:
                messages.warning(request, refusal.message)
            else:
                act_from(request, found.account)
            return redirect("overview")
    elif form.is_valid():
        given = form.cleaned_data
        with refusals_to(form):
            user = invitations.join_as_new(token, given["username"], given["password1"])
            return _sign_in(request, user)
    context = {"form": form, "account": found.account, "as_a": members.AS_A[found.role]}
    context |= {"brand": brands.brand_of(found.account)}
    return render(request, "dashboard/auth/join.html", context)


def _sign_in(request: HttpRequest, user: User) -> HttpResponse:
    """Through allauth, which still asks for a second factor."""
    response: HttpResponse = perform_login(request, user)
    return response


urlpatterns = [path("invitation/<slug:token>", public(invitation), name="invitation")]
