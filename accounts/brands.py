"""The name and logo that a reseller's customers see in place of ours."""

import re

from django.db.models import QuerySet

from accounts.models import Account, Brand, Role
from core.errors import Refusal

MAX_LOGO_BYTES = 512 * 1024
SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/webp": rb"RIFF....WEBP",
    "image/svg+xml": rb"(?:\xef\xbb\xbf)?\s*(?:<[?!].{0,4000})?<svg\b",
}


def brand_of(account: Account) -> Brand | None:
    """A reseller that has set none goes by its account's name."""
    if account.role == Role.RESELLER:
        return _without_logo(account.pk).first() or Brand(reseller=account, name=account.name)
    if account.reseller_id is None:
        return None
    return _without_logo(account.reseller_id).first() or Brand(name=str(account.reseller))


def set_brand(reseller: Account, name: str, logo: bytes | None) -> None:
    """A logo of None keeps the present one, and an empty one removes it."""
    changes: dict[str, object] = {"name": name}
    if logo is not None:
        changes |= {"logo": logo, "logo_type": _media_type(logo) if logo else ""}
    Brand.objects.update_or_create(reseller=reseller, defaults=changes)


def _without_logo(reseller_id: int) -> QuerySet[Brand]:
    return Brand.objects.defer("logo").filter(reseller_id=reseller_id)


def _media_type(logo: bytes) -> str:
    if len(logo) > MAX_LOGO_BYTES:
        raise Refusal(f"A logo can be at most {MAX_LOGO_BYTES // 1024} KB.", field="logo")
    for media_type, signature in SIGNATURES.items():
        if re.match(signature, logo, re.DOTALL):
            return media_type
    raise Refusal("This file is not a PNG, JPEG, WebP or SVG image.", field="logo")
