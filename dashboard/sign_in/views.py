from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.views import LoginView
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from accounts import lifecycle
from accounts.access.principals import public
from accounts.models import Brand
from core import options
from dashboard.shared import branding
from dashboard.shared.access import refusals_to
from dashboard.sign_in.forms import SignInForm, SignUpForm
from dashboard.sign_in.passwords import sign_in_as


def attempted_name(request: HttpRequest, credentials: dict[str, str] | None) -> str:
    """Names match in any letter case, so failures are counted that way too."""
    return (credentials or {}).get("username", "").lower()


class SignIn(LoginView):
    template_name = "dashboard/auth/sign_in.html"
    authentication_form = SignInForm

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """A reseller's own link names its brand, which the browser then remembers."""
        try:
            brand = Brand.objects.defer("logo").get(public_id=request.GET.get("brand", ""))
        except (ValidationError, Brand.DoesNotExist):
            return super().get(request, *args, **kwargs)
        response = self.render_to_response(self.get_context_data(brand=brand))
        branding.remember(request, response, brand.reseller)
        return response

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        offers = {"mail": settings.MAIL_ENABLED, "sign_up": options.current().self_sign_up}
        return super().get_context_data(**offers, **kwargs)


@require_safe
def front(request: HttpRequest) -> HttpResponseBase:
    return redirect("overview") if request.user.is_authenticated else SignIn.as_view()(request)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("sign-in")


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
    path("", public(front), name="front"),
    path("sign-in", public(SignIn.as_view()), name="sign-in"),
    path("sign-out", public(sign_out), name="sign-out"),
    path("sign-up", public(sign_up), name="sign-up"),
]
