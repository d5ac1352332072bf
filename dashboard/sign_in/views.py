"""The pages before sign-in. allauth does the work, and its routes keep the names that it uses."""

from typing import Any

from allauth.account import views as allauth
from allauth.account.adapter import get_adapter
from allauth.mfa.base.views import AuthenticateView
from allauth.mfa.webauthn.views import LoginWebAuthnView
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path, re_path, reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from accounts import brands
from accounts.access.principals import public
from accounts.models import User
from accounts.people import users
from core import options
from dashboard.front_page import views as front_page
from dashboard.shared import agency_hosts
from dashboard.shared.access import refusals_to
from dashboard.shared.errors import problem
from dashboard.sign_in import forms


class SignIn(allauth.LoginView):  # type: ignore[misc]
    form_class = forms.SignInForm

    def get_context_data(self, **kwargs: Any) -> Any:
        sign_up = get_adapter().is_open_for_signup(self.request)
        offers = {"mail": settings.MAIL_ENABLED, "sign_up": sign_up}
        return super().get_context_data(**offers, **kwargs)


class SignUp(allauth.SignupView):  # type: ignore[misc]
    form_class = forms.SignUpForm

    def get_context_data(self, **kwargs: Any) -> Any:
        return super().get_context_data(privacy_url=options.current().privacy_url, **kwargs)

    def closed(self) -> HttpResponse:
        raise Http404

    def form_valid(self, form: BaseForm) -> Any:
        with refusals_to(form):
            return super().form_valid(form)
        return self.form_invalid(form)


class AskForReset(allauth.PasswordResetView):  # type: ignore[misc]
    form_class = forms.ResetForm
    success_url = reverse_lazy("account_login")

    def dispatch(self, request: HttpRequest) -> Any:
        if not settings.MAIL_ENABLED:
            raise Http404
        return super().dispatch(request)

    def form_valid(self, form: BaseForm) -> Any:
        try:
            response = super().form_valid(form)
        except ValidationError as not_sent:
            form.add_error(None, not_sent)
            return self.form_invalid(form)
        if response.status_code == 302:
            messages.success(
                self.request, "If anyone has that address, a link is on its way to it."
            )
        return response


class Reset(allauth.PasswordResetFromKeyView):  # type: ignore[misc]
    form_class = forms.NewPasswordForm

    def form_valid(self, form: BaseForm) -> Any:
        if not agency_hosts.admits(self.request, self.reset_user):
            return _dead_link(self.request)
        return super().form_valid(form)

    def render_to_response(self, context: dict[str, Any]) -> HttpResponse:
        if (user := self.reset_user) is None or not agency_hosts.admits(self.request, user):
            return _dead_link(self.request)
        context |= {"person": user, "title": "Reset your password"}
        context |= {"brand": users.front_for(user).brand}
        return render(self.request, "dashboard/auth/choose_password.html", context)


class ConfirmEmail(allauth.ConfirmEmailView):  # type: ignore[misc]
    def render_to_response(self, context: dict[str, Any]) -> HttpResponse:
        if self.object is None:
            return _dead_link(self.request)
        context["brand"] = users.front_for(self.object.email_address.user).brand
        return render(self.request, "dashboard/auth/confirm_email.html", context)


def _dead_link(request: HttpRequest) -> HttpResponse:
    return problem(request, 404, "Ask for a new link", "This one has been used, or has expired.")


sign_in = SignIn.as_view()


@require_safe
def front(request: HttpRequest) -> HttpResponseBase:
    if request.user.is_authenticated:
        return redirect("overview")
    return front_page.show(request) if front_page.suits(request) else sign_in(request)


@require_safe
@never_cache
def no_account(request: HttpRequest) -> HttpResponse:
    """For a person whose accounts are all suspended, or who belongs to none."""
    if not isinstance(request.user, User):
        return redirect("account_login")
    accounts = users.accounts_of(request.user)
    if any(account.is_active for account in accounts):
        return redirect("overview")
    context = {
        "suspended": [
            (one, one.reseller and brands.brand_of(one)) for one in accounts if not one.closed_at
        ],
        "closed": [one for one in accounts if one.closed_at],
        "contact": options.current().contact_email,
        "brand": users.front_for(request.user).brand,
    }
    return render(request, "dashboard/auth/no_account.html", context)


urlpatterns = [
    path("", public(front), name="front"),
    path("sign-in", public(sign_in), name="account_login"),
    path("sign-in/code", public(AuthenticateView.as_view()), name="mfa_authenticate"),
    path("sign-in/passkey", public(LoginWebAuthnView.as_view()), name="mfa_login_webauthn"),
    path("sign-in/no-account", public(no_account), name="no-account"),
    path("sign-out", public(allauth.LogoutView.as_view()), name="account_logout"),
    path("sign-up", public(SignUp.as_view()), name="account_signup"),
    path("confirm-email/<str:key>", public(ConfirmEmail.as_view()), name="account_confirm_email"),
    path("password-reset", public(AskForReset.as_view()), name="account_reset_password"),
    re_path(
        r"^password-reset/(?P<uidb36>[0-9A-Za-z]{1,12})-(?P<key>[\w-]+)$",
        public(Reset.as_view()),
        name="account_reset_password_from_key",
    ),
]
