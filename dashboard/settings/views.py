"""The sign-in details of the person, which are the same in every account."""

from typing import Any

from allauth.account import views as allauth
from allauth.mfa.base import views as factors
from allauth.mfa.recovery_codes import views as codes
from allauth.mfa.totp import views as apps
from allauth.mfa.webauthn import views as passkeys
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern, path, reverse_lazy
from django.views.decorators.cache import never_cache

from accounts.access.principals import Scope
from accounts.people import members, users
from dashboard.settings import forms
from dashboard.shared.access import PageRequest, form_page, page


@page(Scope.READ)
def overview(request: PageRequest) -> HttpResponse:
    context = {
        "confirmed": users.has_confirmed_email(request.user),
        "factors": users.second_factors(request.user),
    }
    return render(request, "dashboard/settings.html", context)


class Email(allauth.EmailView):  # type: ignore[misc]
    form_class = forms.EmailForm

    def post(self, request: PageRequest) -> Any:
        before = request.user.email
        response = super().post(request)
        request.user.refresh_from_db()
        if request.user.email != before:
            members.email_changed(request.user)
        return response

    def _action_send(self, request: HttpRequest) -> None:
        super()._action_send(request)
        if not self._did_send_verification_email:
            messages.warning(request, "Too many links were asked for. Try again later.")

    def get_context_data(self, **kwargs: Any) -> Any:
        owed = users.must_confirm_email(self.request.user)
        return super().get_context_data(mail=settings.MAIL_ENABLED, owed=owed, **kwargs)


class SecondFactors(factors.IndexView):  # type: ignore[misc]
    def get_context_data(self, **kwargs: Any) -> Any:
        required = users.needs_second_factor(self.request.user)
        return super().get_context_data(required=required, **kwargs)


def _own(route: str, name: str, view: Any, **options: Any) -> URLPattern:
    guarded = form_page(Scope.READ, logged=False)(view.as_view(**options))
    return path(f"settings/{route}", never_cache(guarded), name=name)


urlpatterns = [
    path("settings", overview, name="settings"),
    _own(
        "password",
        "account_change_password",
        allauth.PasswordChangeView,
        form_class=forms.PasswordForm,
    ),
    _own("email", "account_email", Email),
    _own(
        "confirm",
        "account_reauthenticate",
        allauth.ReauthenticateView,
        form_class=forms.ConfirmForm,
    ),
    _own("confirm/code", "mfa_reauthenticate", factors.ReauthenticateView),
    _own("confirm/passkey", "mfa_reauthenticate_webauthn", passkeys.ReauthenticateWebAuthnView),
    _own("second-factor", "mfa_index", SecondFactors),
    _own("second-factor/app", "mfa_activate_totp", apps.ActivateTOTPView),
    _own("second-factor/app/remove", "mfa_deactivate_totp", apps.DeactivateTOTPView),
    _own(
        "second-factor/passkey",
        "mfa_add_webauthn",
        passkeys.AddWebAuthnView,
        form_class=forms.PasskeyForm,
    ),
    _own(
        "second-factor/passkey/<id:pk>/remove",
        "mfa_remove_webauthn",
        passkeys.RemoveWebAuthnView,
        success_url=reverse_lazy("mfa_index"),
    ),
    _own("second-factor/codes", "mfa_view_recovery_codes", codes.ViewRecoveryCodesView),
    _own("second-factor/codes/new", "mfa_generate_recovery_codes", codes.GenerateRecoveryCodesView),
    _own(
        "second-factor/codes/download",
        "mfa_download_recovery_codes",
        codes.DownloadRecoveryCodesView,
    ),
]
