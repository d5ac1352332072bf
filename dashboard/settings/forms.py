from typing import Any

from allauth.account import forms as allauth
from allauth.mfa.webauthn.forms import AddWebAuthnForm
from django import forms
from django.conf import settings
from django.http import HttpRequest

from accounts.people import members, users
from dashboard.sign_in.forms import MAX_EMAIL_LENGTH, Worded


class PasswordForm(Worded, allauth.ChangePasswordForm):  # type: ignore[misc]
    pass


class ConfirmForm(Worded, allauth.ReauthenticateForm):  # type: ignore[misc]
    pass


class EmailForm(allauth.AddEmailForm):  # type: ignore[misc]
    email = forms.EmailField(label="New address", max_length=MAX_EMAIL_LENGTH)

    def save(self, request: HttpRequest) -> Any:
        """Without mail nothing can confirm an address, so it is taken as it is."""
        address = super().save(request) if settings.MAIL_ENABLED else None
        if address is None:
            users.set_unconfirmed_email(self.user, self.cleaned_data["email"])
            members.email_changed(self.user)
            users.record(self.user, "Changed their email address")
            address = self.user.emailaddress_set.create(email=self.user.email, primary=True)
        return address


class PasskeyForm(AddWebAuthnForm):  # type: ignore[misc]
    name = forms.CharField(max_length=100, required=False, help_text="To tell it from others.")
    passwordless = forms.BooleanField(
        label="Let it sign me in without my password",
        initial=True,
        required=False,
        help_text="The device then asks for its PIN, a fingerprint or your face.",
    )
