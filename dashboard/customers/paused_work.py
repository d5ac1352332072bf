"""What waits for a suspended customer, so that its reseller can find it and cancel it."""

from typing import Any

from accounts.models import Account
from crawls.models import Crawl, Status
from imports.models import Import, State

SHOWN = 20


def of(account: Account) -> list[dict[str, Any]]:
    if account.is_active or account.closed_at:
        return []
    imports = Import.objects.filter(account=account, state__in=[State.QUEUEING, State.QUEUED])
    imports = imports.exclude(state=State.QUEUED, spread_days__lte=1)
    drips = account.batches.filter(paced=True, queued__gt=0)
    kinds = {
        "crawl": Crawl.objects.filter(account=account, status=Status.RUNNING).values_list(
            "pk", "url"
        ),
        "import": imports.values_list("pk", "name"),
        "batch": drips.exclude(charge__in=imports.values("hold")).values_list("pk", "name"),
    }
    return [
        {"kind": kind, "id": pk, "name": name}
        for kind, rows in kinds.items()
        for pk, name in rows.order_by("-pk")[:SHOWN]
    ]
