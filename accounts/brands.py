"""The name and logo that a reseller's customers see in place of ours."""

from django.db.models import QuerySet

from accounts.fronts import logos
from accounts.models import Account, Brand, Role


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
        changes |= {"logo": logo, "logo_type": logos.media_type(logo) if logo else ""}
    Brand.objects.update_or_create(reseller=reseller, defaults=changes)


def _without_logo(reseller_id: int) -> QuerySet[Brand]:
    return Brand.objects.defer("logo").filter(reseller_id=reseller_id)
