from typing import Any

from django.http import HttpRequest

from accounts import brands


def brand(request: HttpRequest) -> dict[str, Any]:
    account = getattr(request, "account", None)
    return {"brand": brands.brand_of(account)} if account else {}
