"""What holds for whoever is signed in, in the admin too."""

from collections.abc import Callable
from typing import Any

from django.contrib import auth
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect

from accounts import activity
from accounts.models import User
from accounts.people import users
from dashboard.shared import agency_hosts

ALWAYS_OPEN = {
    "account_confirm_email",
    "account_login",
    "account_logout",
    "account_reauthenticate",
    "account_reset_password",
    "account_reset_password_from_key",
    "invitation",
    "logo",
    "no-account",
}
ENROLMENT = {"mfa_index", "mfa_activate_totp", "mfa_add_webauthn"}


class SignedIn:
    def __init__(self, next_handler: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.next_handler = next_handler

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if isinstance(request.user, User) and not agency_hosts.keeps_session(request, request.user):
            auth.logout(request)
        with activity.done_by(request.user if isinstance(request.user, User) else None):
            return self.next_handler(request)

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        """Until a step that is owed has been taken, every page leads to it."""
        user, name = request.user, request.resolver_match and request.resolver_match.view_name
        if not isinstance(user, User) or name in ALWAYS_OPEN:
            return None
        if users.needs_second_factor(user) and not users.second_factors(user):
            return None if name in ENROLMENT else redirect("mfa_index")
        if users.must_confirm_email(user) and name != "account_email":
            return redirect("account_email")
        return None
