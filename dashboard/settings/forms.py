from typing import Any

from django import forms

from dashboard.shared.access import PageRequest
from dashboard.sign_in.forms import NewPasswordForm


class ConfirmedForm(forms.Form):
    current = forms.CharField(
        label="Current password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )

    def __init__(self, request: PageRequest, prefix: str, **options: Any) -> None:
        sent = f"{prefix}-current" in request.POST
        super().__init__(request.POST if sent else None, prefix=prefix, **options)
        self.actor = request.actor

    def clean_current(self) -> None:
        if not self.actor.check_password(self.cleaned_data["current"]):
            raise forms.ValidationError("That is not your password.")


class EmailForm(ConfirmedForm):
    field_order = ["email"]
    email = forms.EmailField(required=False, max_length=254)


class PasswordForm(ConfirmedForm, NewPasswordForm):
    field_order = ["current"]
