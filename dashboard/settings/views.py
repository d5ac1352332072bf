"""The sign-in details of whoever signed in, never those of an account switched to."""

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from accounts import lifecycle
from accounts.access.principals import Scope
from dashboard.settings.forms import EmailForm, PasswordForm
from dashboard.shared.access import PageRequest, form_page


@form_page(Scope.READ)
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
