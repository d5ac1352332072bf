"""Whose name a page carries. A browser remembers it for the pages that come before sign-in."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from accounts import brands
from accounts.models import Account, Brand, Role

COOKIE = "brand"
REMEMBERED_FOR = timedelta(days=365)


def context(request: HttpRequest) -> dict[str, Any]:
    return {"brand": shown_to(request)}


def shown_to(request: HttpRequest) -> Brand | None:
    if account := getattr(request, "account", None):
        return brands.brand_of(account)
    reseller_id = _remembered(request)
    reseller = reseller_id and Account.objects.filter(pk=reseller_id, role=Role.RESELLER).first()
    return brands.brand_of(reseller) if reseller else None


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
