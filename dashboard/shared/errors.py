from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from accounts.fronts.front import our_front
from dashboard.shared import agency_hosts, branding


def problem(request: HttpRequest, status: int, title: str, advice: str) -> HttpResponse:
    """Rendered without the request, so that a 500 needs no session and no database."""
    brand = agency_hosts.front_at(request).brand if status == 500 else branding.shown_to(request)
    context = {"status": status, "title": title, "advice": advice, "brand": brand}
    return HttpResponse(render_to_string("dashboard/problem.html", context), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    advice = "It was too large or malformed, or came to a host name that this service does not use."
    return problem(request, 400, "That request could not be read", advice)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(request, 403, "That is not allowed", "Your account may not do this.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    advice = "It does not exist, or it belongs to another account."
    return problem(request, 404, "There is no such page", advice)


def elsewhere(request: HttpRequest) -> HttpResponse:
    advice = (
        f"This address is for people who belong to {agency_hosts.front_at(request).name}'s accounts"
        f" and no others. Sign in at {our_front().origin} instead."
    )
    return problem(request, 403, "You cannot sign in here", advice)


def server_error(request: HttpRequest) -> HttpResponse:
    return problem(request, 500, "Something went wrong", "The fault is ours, and has been logged.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    advice = (
        "Nothing was done. You have signed in or switched accounts since that page was loaded,"
        " or cookies are off. Go back, reload it and try again."
    )
    return problem(request, 403, "That page is out of date", advice)


def too_many(request: HttpRequest) -> HttpResponse:
    return problem(request, 429, "Too many attempts", "Nothing was done. Try again later.")
