"""Whose name a page carries. A browser remembers it for the pages that come before sign-in."""

import re
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from accounts import brands
from accounts.models import Account, Brand, Role
from dashboard.shared import agency_hosts

COOKIE = "brand"
TAG = re.compile(r"(?:^|&)brand=([\w.-]{1,100})", re.ASCII)
REMEMBERED_FOR = timedelta(days=365)


def context(request: HttpRequest) -> dict[str, Any]:
    return {"brand": shown_to(request)}


def shown_to(request: HttpRequest) -> Brand | None:
    if agency_hosts.of(request):
        return agency_hosts.front_at(request).brand
    if account := getattr(request, "account", None):
        return brands.brand_of(account)
    reseller = _linked(request)
    if reseller is None and (reseller_id := _remembered(request)):
        reseller = Account.objects.filter(pk=reseller_id, role=Role.RESELLER).first()
    return brands.brand_of(reseller) if reseller else None


def remember_link(request: HttpRequest, response: HttpResponseBase) -> None:
    if COOKIE not in response.cookies and (reseller := _linked(request)):
        remember(request, response, reseller)


def _linked(request: HttpRequest) -> Account | None:
    """From the query as it came, since an error's page is also for one that Django cannot parse."""
    tag = TAG.search(request.META.get("QUERY_STRING", ""))
    return brands.reseller_tagged(tag[1]) if tag else None


def remember(request: HttpRequest, response: HttpResponseBase, account: Account) -> None:
    reseller_id = account.pk if account.role == Role.RESELLER else account.reseller_id
    if str(reseller_id or "") != _remembered(request):
        # Signed, or anyone could read every reseller's name by counting.
        response.set_signed_cookie(
            COOKIE,
            str(reseller_id or ""),
            max_age=REMEMBERED_FOR,
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )


def _remembered(request: HttpRequest) -> str:
    return request.get_signed_cookie(COOKIE, "") or ""
