from functools import lru_cache

import orjson
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.http import require_safe

from accounts import brands
from accounts.models import Account
from core.api.document import openapi
from dashboard import openapi as reading
from dashboard.access import public_url


@lru_cache(maxsize=4)
def _contents(origin: str) -> str:
    sections = reading.Document(orjson.loads(openapi()), origin).sections()
    context = {"sections": sections.items(), "origin": origin}
    return render_to_string("dashboard/reference/contents.html", context)


@require_safe
def reference(request: HttpRequest) -> HttpResponse:
    brand = brands.brand_of(request.user) if isinstance(request.user, Account) else None
    context = {"contents": _contents(public_url(request)), "brand": brand}
    return render(request, "dashboard/reference/page.html", context)


urlpatterns = [path("docs", reference, name="reference")]
