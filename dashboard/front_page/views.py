"""What a stranger sees at the service's address, where the operator has switched that on."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from billing import prices, sale
from core import options
from dashboard.shared import branding
from providers import engines
from providers.routing.eligible_providers import engines_on_offer


def suits(request: HttpRequest) -> bool:
    """An agency's customers are asked to sign in instead, since these are not their prices."""
    return options.current().front_page and not branding.shown_to(request)


@never_cache
def show(request: HttpRequest) -> HttpResponse:
    return render(request, "dashboard/front_page.html", _offer())


def _offer() -> dict[str, Any]:
    current = options.current()
    offered = engines.names(engines_on_offer())
    labels = dict(engines.CHOICES)
    return {
        "options": current,
        "packs": sale.packs_on_sale(),
        "engines": [(labels[name], prices.of_url(current, [name])) for name in offered],
        "by_engine": prices.differ_by_engine(current),
        # No address can be verified without mail.
        "trial": current.self_sign_up and settings.MAIL_ENABLED and current.trial_credits,
    }
