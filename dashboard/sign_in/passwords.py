"""Choosing a password from outside: by invitation, or by a link sent by mail."""

from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.tokens import default_token_generator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from accounts import brands, lifecycle
from accounts.access import invitations
from accounts.access.principals import public
from accounts.models import Account
from core.api import rate_limit
from core.errors import NotFound
from dashboard.shared.access import public_url
from dashboard.shared.errors import problem
from dashboard.sign_in.forms import NewPasswordForm, ResetForm

takes_a_form = require_http_methods(["GET", "HEAD", "POST"])


def sign_in_as(request: HttpRequest, account: Account) -> HttpResponse:
    auth.login(request, account, "django.contrib.auth.backends.ModelBackend")
    return redirect("overview")


@takes_a_form
@never_cache
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    form = NewPasswordForm(request.POST or None)
    try:
        account = invitations.invited(token)
        if form.is_valid():
            return sign_in_as(request, invitations.accept(token, form.cleaned_data["password"]))
    except NotFound as refusal:
        return problem(request, 404, "Ask for a new invitation", refusal.message)
    return _choose(request, account, form, "Welcome")


@takes_a_form
def ask_for_reset(request: HttpRequest) -> HttpResponse:
    if not settings.MAIL_ENABLED:
        raise Http404
    form = ResetForm(request.POST or None)
    if not form.is_valid():
        return render(request, "dashboard/auth/reset.html", {"form": form})
    if rate_limit.hit(f"reset:{form.cleaned_data['email'].lower()}", 1).allowed:
        form.save(
            request=request,
            subject_template_name="dashboard/mail/reset_subject.txt",
            email_template_name="dashboard/mail/reset.txt",
            extra_email_context={"origin": public_url(request)},
        )
    messages.success(request, "If an account has that address, a link is on its way to it.")
    return redirect("sign-in")


@takes_a_form
@never_cache
def reset(request: HttpRequest, account_id: int, reset_token: str) -> HttpResponse:
    account = Account.objects.filter(pk=account_id, is_active=True).first()
    if account is None or not default_token_generator.check_token(account, reset_token):
        return problem(
            request, 404, "Ask for a new link", "This one has been used, or has expired."
        )
    form = NewPasswordForm(request.POST or None)
    if form.is_valid():
        lifecycle.set_password(account, form.cleaned_data["password"])
        return sign_in_as(request, account)
    return _choose(request, account, form, "Reset your password")


def _choose(request: HttpRequest, account: Account, form: forms.Form, title: str) -> HttpResponse:
    context = {"form": form, "account": account, "title": title, "brand": brands.brand_of(account)}
    return render(request, "dashboard/auth/choose_password.html", context)


urlpatterns = [
    path("invitation/<slug:token>", public(invitation), name="invitation"),
    path("password-reset", public(ask_for_reset), name="password-reset"),
    path(
        "password-reset/<id:account_id>/<slug:reset_token>",
        public(reset),
        name="password-reset-link",
    ),
]
