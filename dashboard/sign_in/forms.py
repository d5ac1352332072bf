from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm, PasswordResetForm
from django.contrib.auth.password_validation import validate_password

from accounts import brands
from core.db import sql


def _new_password(label: str, **more: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, strip=False, widget=widget, **more)


class NewPasswordForm(forms.Form):
    password = _new_password(
        "New password", validators=[validate_password], help_text="At least 8 characters."
    )
    again = _new_password("Repeat it")

    def clean(self) -> None:
        if self["password"].data != self["again"].data:
            self.add_error("again", "The two passwords differ.")


class ResetForm(PasswordResetForm):
    def send_mail(self, *args: Any, **kwargs: Any) -> None:
        context = args[2]
        context["brand"] = brands.brand_of(context["user"])
        sql.release()
        super().send_mail(*args, **kwargs)


class SignInForm(AuthenticationForm):
    error_messages = {
        "invalid_login": "That name and password do not match an active account.",
        "inactive": "This account is suspended.",
    }


class SignUpForm(NewPasswordForm):
    field_order = ["name", "email"]
    name = forms.CharField(max_length=150, help_text="You sign in with it.")
    email = forms.EmailField(required=False, max_length=254, label="Email (optional)")
