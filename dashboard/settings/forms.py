from typing import Any

from allauth.account import forms as allauth
from allauth.account.models import EmailAddress
from allauth.mfa.webauthn.forms import AddWebAuthnForm
from django import forms
from django.conf import settings
from django.http import HttpRequest

from accounts.people import users
from dashboard.sign_in.forms import MAX_EMAIL_LENGTH, Worded


class PasswordForm(Worded, allauth.ChangePasswordForm):  # type: ignore[misc]
    pass


class ConfirmForm(Worded, allauth.ReauthenticateForm):  # type: ignore[misc]
    pass


class EmailForm(allauth.AddEmailForm):  # type: ignore[misc]
    email = forms.EmailField(label="New address", max_length=MAX_EMAIL_LENGTH)

    def save(self, request: HttpRequest) -> Any:
        user, email = self.user, self.cleaned_data["email"]
        if not settings.MAIL_ENABLED:  # Nothing could confirm it, so it is taken as it is.
            users.set_unconfirmed_email(user, email)
            users.record(user, "Changed their email address")
            return user.emailaddress_set.create(email=email, primary=True)
        if user.must_confirm_email:
            users.set_unconfirmed_email(user, email)
        # allauth would drop a present address that was never confirmed, before the new one is.
        user.emailaddress_set.exclude(email=user.email).delete()
        return EmailAddress.objects.add_email(request, user, email, confirm=True)


class PasskeyForm(AddWebAuthnForm):  # type: ignore[misc]
    name = forms.CharField(max_length=100, required=False, help_text="To tell it from others.")
    passwordless = forms.BooleanField(
        label="Let it sign me in without my password",
        initial=True,
        required=False,
        help_text="The device then asks for its PIN, a fingerprint or your face.",
    )
