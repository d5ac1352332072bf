from django.contrib.auth import views as auth
from django.contrib.auth.forms import AuthenticationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path


class SignInForm(AuthenticationForm):
    error_messages = {
        "invalid_login": "That name and password do not match an active account.",
        "inactive": "This account is suspended.",
    }


def attempted_name(request: HttpRequest, credentials: dict[str, str] | None) -> str:
    """Names match in any letter case, so failures are counted that way too."""
    return (credentials or {}).get("username", "").lower()


def front(request: HttpRequest) -> HttpResponse:
    return redirect("overview" if request.user.is_authenticated else "sign-in")


sign_in = auth.LoginView.as_view(
    template_name="dashboard/auth/sign_in.html", authentication_form=SignInForm
)

urlpatterns = [
    path("", front, name="front"),
    path("sign-in", sign_in, name="sign-in"),
    path("sign-out", auth.LogoutView.as_view(next_page="sign-in"), name="sign-out"),
]
