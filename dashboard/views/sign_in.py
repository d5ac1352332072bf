import uuid
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import auth
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from accounts import brands, lifecycle
from accounts.models import Account, Brand
from core import options
from dashboard.access import refusals_to
from dashboard.views.passwords import NewPasswordForm, sign_in_as


class SignInForm(AuthenticationForm):
    error_messages = {
        "invalid_login": "That name and password do not match an active account.",
        "inactive": "This account is suspended.",
    }


class SignUpForm(NewPasswordForm):
    field_order = ["name", "email"]
    name = forms.CharField(max_length=150, help_text="You sign in with it.")
    email = forms.EmailField(required=False, max_length=254, label="Email (optional)")


def attempted_name(request: HttpRequest, credentials: dict[str, str] | None) -> str:
    """Names match in any letter case, so failures are counted that way too."""
    return (credentials or {}).get("username", "").lower()


class SignIn(LoginView):
    template_name = "dashboard/auth/sign_in.html"
    authentication_form = SignInForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        try:
            public_id = uuid.UUID(self.request.GET.get("brand", ""))
            brand = Brand.objects.defer("logo").filter(public_id=public_id).first()
        except ValueError:
            brand = None
        offers = {"mail": settings.MAIL_ENABLED, "sign_up": options.current().self_sign_up}
        return super().get_context_data(brand=brand, **offers, **kwargs)


@require_safe
def front(request: HttpRequest) -> HttpResponseBase:
    return redirect("overview") if request.user.is_authenticated else SignIn.as_view()(request)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    brand = brands.brand_of(request.user) if isinstance(request.user, Account) else None
    auth.logout(request)
    query = {"brand": str(brand.public_id)} if brand and brand.updated_at else None
    return redirect(reverse("sign-in", query=query))


@require_http_methods(["GET", "HEAD", "POST"])
def sign_up(request: HttpRequest) -> HttpResponse:
    if not options.current().self_sign_up:
        raise Http404
    form = SignUpForm(request.POST or None)
    if form.is_valid():
        given = form.cleaned_data
        with refusals_to(form):
            account = lifecycle.create_account(
                given["name"], email=given["email"], password=given["password"]
            )
            return sign_in_as(request, account)
    return render(request, "dashboard/auth/sign_up.html", {"form": form})


urlpatterns = [
    path("", front, name="front"),
    path("sign-in", SignIn.as_view(), name="sign-in"),
    path("sign-out", sign_out, name="sign-out"),
    path("sign-up", sign_up, name="sign-up"),
]
