"""The name and logo that a reseller's customers see in place of ours."""

import uuid

from django.core.signing import BadSignature, Signer
from django.db.models import QuerySet

from accounts.fronts import logos
from accounts.models import Account, Brand, Role


def brand_of(account: Account) -> Brand | None:
    """A reseller that has set none goes by its account's name."""
    if account.role == Role.RESELLER:
        return _without_logo(account.pk).first() or Brand(reseller=account, name=account.name)
    if account.reseller_id is None:
        return None
    stored = _without_logo(account.reseller_id).first()
    return stored or Brand(reseller_id=account.reseller_id, name=str(account.reseller))


def tag_of(brand: Brand) -> str:
    """Names the brand in a link. An id is signed, or anyone could read every name by counting."""
    return str(brand.public_id) if brand.updated_at else _signer().sign(str(brand.reseller_id))


def reseller_tagged(tag: str) -> Account | None:
    resellers = Account.objects.filter(role=Role.RESELLER)
    try:
        if "." in tag:
            return resellers.filter(pk=_signer().unsign(tag)).first()
        return resellers.filter(brand__public_id=uuid.UUID(tag)).first()
    except (BadSignature, ValueError):
        return None


def _signer() -> Signer:
    return Signer(sep=".", salt="brand")


def set_brand(reseller: Account, name: str, logo: bytes | None) -> None:
    """A logo of None keeps the present one, and an empty one removes it."""
    changes: dict[str, object] = {"name": name}
    if logo is not None:
        changes |= {"logo": logo, "logo_type": logos.media_type(logo) if logo else ""}
    Brand.objects.update_or_create(reseller=reseller, defaults=changes)


def _without_logo(reseller_id: int) -> QuerySet[Brand]:
    return Brand.objects.defer("logo").filter(reseller_id=reseller_id)
