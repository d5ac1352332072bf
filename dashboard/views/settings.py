"""The sign-in details of whoever signed in, never those of an account switched to."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from accounts import lifecycle
from dashboard.access import PageRequest, form_page
from dashboard.views.passwords import NewPasswordForm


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


@form_page
def settings(request: PageRequest) -> HttpResponse:
    email = EmailForm(request, "email", initial={"email": request.actor.email})
    password = PasswordForm(request, "password")
    if email.is_valid():
        lifecycle.set_email(request.actor, email.cleaned_data["email"], request.actor)
        messages.success(request, "Your email address is saved.")
    elif password.is_valid():
        lifecycle.set_password(request.actor, password.cleaned_data["password"])
        update_session_auth_hash(request, request.actor)
        messages.success(request, "Your password is changed, and other devices are signed out.")
    else:
        return render(request, "dashboard/settings.html", {"email": email, "password": password})
    return redirect("settings")


urlpatterns = [path("settings", settings, name="settings")]
