"""What a stranger sees at the service's address, where the operator has switched that on."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers

from billing import prices, sale
from core import options
from dashboard.shared import branding
from providers import engines
from providers.routing.eligible_providers import EligibleProviders

NOBODY = 0  # The id of no account, which gets only the providers that are open to all.


def or_front_page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """An agency's customers are sent to sign in instead, since these are not their prices."""

    @wraps(view)
    def either(request: HttpRequest) -> HttpResponseBase:
        is_stranger = request.method in ("GET", "HEAD") and request.user.is_anonymous
        if not (options.current().front_page and is_stranger) or branding.shown_to(request):
            return view(request)
        response = render(request, "dashboard/front_page.html", _offer())
        add_never_cache_headers(response)
        return response

    return either


def _offer() -> dict[str, Any]:
    current = options.current()
    offered = engines.names(EligibleProviders(NOBODY).engines_offered())
    labels = dict(engines.CHOICES)
    return {
        "options": current,
        "packs": sale.packs_on_sale(),
        "engines": [(labels[name], prices.of_url(current, [name])) for name in offered],
        "by_engine": prices.differ_by_engine(current),
        # No address can be verified without mail.
        "trial": current.self_sign_up and settings.MAIL_ENABLED and current.trial_credits,
    }
