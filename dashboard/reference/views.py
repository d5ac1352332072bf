from functools import lru_cache

import orjson
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.http import require_safe

from accounts.access.principals import Scope, public
from core.api.document import openapi
from dashboard.reference import openapi as reading
from dashboard.shared.access import page, public_url


@lru_cache(maxsize=8)
def _contents(origin: str) -> str:
    sections = reading.Document(orjson.loads(openapi()), origin).sections()
    context = {"sections": sections.items(), "origin": origin}
    return render_to_string("dashboard/reference/contents.html", context)


def _show(request: HttpRequest) -> HttpResponse:
    context = {"contents": _contents(public_url(request))}
    return render(request, "dashboard/reference/page.html", context)


@require_safe
def reference(request: HttpRequest) -> HttpResponseBase:
    """Open to all, and under its account's banners for whoever has signed in."""
    return page(Scope.READ)(_show)(request) if request.user.is_authenticated else _show(request)


urlpatterns = [path("docs", public(reference), name="reference")]
