"""What imports take of their tenant's free storage, and of its balance."""

from collections.abc import Collection

from django.db.models import F, QuerySet
from django.db.models.functions import Length

from accounts import holds
from accounts.free_allowance import storage
from accounts.models import Account
from imports.models import UNCONFIRMED, Chunk, Import

ROW_BYTES = 500  # An import is never deleted.


@storage.store("imports")
def _stored(accounts: QuerySet[Account]) -> int:
    """Once an import is confirmed, it is paid for."""
    unpaid = Import.objects.filter(account__in=accounts, state__in=UNCONFIRMED)
    staged = Chunk.objects.filter(job__in=unpaid).exclude(kind=Chunk.Kind.UPLOAD)
    files = storage.total(unpaid, F("upload_bytes") + storage.length("bookmark"))
    return files + storage.total(staged, Length("data"))


@holds.user
def _spent(charge_ids: Collection[int]) -> dict[int, holds.Use]:
    jobs = Import.objects.filter(hold__in=charge_ids)
    return {
        charge_id: holds.Use(queued * price, stalled=not active)
        for charge_id, queued, price, active in jobs.values_list(
            "hold", "queued", "unit_price", "account__is_active"
        )
    }
