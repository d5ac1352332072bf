"""allauth's forms, in this service's words."""

import unicodedata
from typing import Any

from allauth.account import forms as allauth
from allauth.account.utils import setup_user_email
from allauth.core import context
from django import forms
from django.conf import settings
from django.core.mail import get_connection
from django.db import transaction
from django.http import HttpRequest
from django.utils.html import format_html

from accounts import activity, alerts, lifecycle
from accounts.models import User
from accounts.people import users
from core import options
from dashboard.shared import agency_hosts
from dashboard.sign_in import mails

MAX_EMAIL_LENGTH = 254
MAX_RESETS_AT_ONCE = 50
WORDS = {
    "email": ("Email", ""),
    "login": ("Name", ""),
    "oldpassword": ("Current password", ""),
    "password": ("Password", ""),
    "password1": ("New password", "At least 8 characters."),
    "password2": ("Repeat it", ""),
    "username": ("Name", "You sign in with it."),
}


class Worded(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.widget.attrs.pop("placeholder", None)
            field.label, field.help_text = WORDS.get(name, (field.label, field.help_text))


def _email_field(**more: Any) -> forms.EmailField:
    widget = forms.EmailInput({"autocomplete": "email"})
    return forms.EmailField(max_length=MAX_EMAIL_LENGTH, widget=widget, **more)


class SignInForm(Worded, allauth.LoginForm):  # type: ignore[misc]
    def add_prefix(self, field_name: str) -> str:
        """Under this name, browsers have saved what people typed."""
        return "username" if field_name == "login" else field_name

    def clean_login(self) -> str:
        return unicodedata.normalize("NFKC", self.cleaned_data["login"])


class SignUpForm(Worded, allauth.SignupForm):  # type: ignore[misc]
    field_order = ["username", "email", "password1", "password2"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["email"] = (
            _email_field(label="Email", help_text="We mail you a link to confirm it.")
            if settings.MAIL_ENABLED
            else _email_field(label="Email (optional)", required=False)
        )
        if terms := options.current().terms_url:
            self.fields["terms"] = forms.BooleanField(
                label=format_html('I accept the <a href="{}" target="_blank">terms</a>', terms),
                error_messages={"required": "An account needs you to accept the terms."},
            )
        self.terms = terms

    @transaction.atomic
    def save(self, request: HttpRequest) -> User:
        given = self.cleaned_data
        user = lifecycle.sign_up(given["username"], given["email"], given["password1"])
        setup_user_email(request, user, [])
        if self.terms:
            (account,) = users.accounts_of(user)
            activity.record(account, f"Accepted the terms at {self.terms}", account)
        return user


class ResetForm(allauth.ResetPasswordForm):  # type: ignore[misc]
    email = _email_field()

    def clean_email(self) -> str:
        """Everyone with the address gets a link of their own, whether or not it is confirmed."""
        email: str = self.cleaned_data["email"].lower()
        known = User.objects.filter(email=email).order_by("pk")[:MAX_RESETS_AT_ONCE]
        self.users = [user for user in known if agency_hosts.admits(context.request, user)]
        return email

    def save(self, request: HttpRequest, **kwargs: Any) -> None:
        # So that a mail server that is down does not tell who has an account.
        if not self.users and not alerts.went_out(_greet_mail_server):
            raise forms.ValidationError(mails.NOT_SENT)
        super().save(request, **kwargs)


def _greet_mail_server() -> None:
    with get_connection():
        pass


class NewPasswordForm(Worded, allauth.ResetPasswordKeyForm):  # type: ignore[misc]
    pass


class NewPersonForm(NewPasswordForm):
    field_order = ["username"]
    username = forms.CharField(max_length=150, widget=forms.TextInput({"autocomplete": "username"}))


class FreshStartForm(Worded, allauth.ChangePasswordForm):  # type: ignore[misc]
    """The address is typed and not ticked, since a planted one could look like the person's own."""

    own_address = _email_field(
        label="Your email address (optional)",
        required=False,
        help_text="Type it to keep it. Otherwise it is removed, and you can add one in Settings.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.user.email:
            del self.fields["own_address"]

    def clean_own_address(self) -> str:
        typed: str = self.cleaned_data["own_address"].lower()
        if typed not in ("", self.user.email):
            raise forms.ValidationError(
                "That is not the address that we have for you. Leave this empty, and add yours in"
                " Settings once you have joined."
            )
        return typed

    def clean_password1(self) -> str:
        password: str = self.cleaned_data["password1"]
        if password == self.cleaned_data.get("oldpassword"):
            raise forms.ValidationError("That is your current password. Choose another.")
        return password
