from django.db import transaction

from submissions import ending
from submissions.intake import submit
from submissions.models import Status
from submissions.ordering.orders import Order, Pace
from submissions.queue import parcels
from tests.dashboard.routes import work
from tests.dashboard.walk import FAMILY, HOSTILE, PAYER, PRIVATE, Route

ROUTES = [
    Route("batch-inspect", FAMILY, post={}),
    Route("batch", FAMILY, query="status="),
    Route("batch-edit", FAMILY),
    Route("batch-edit", FAMILY, post={"name": "Spring", "per_day": "5"}),
    Route("batch-cancel", FAMILY, post={}),
    Route("batch-resubmit", PAYER),
    Route("batch-resubmit", PAYER, post={"cost": "100"}),
]


def furnish(account):
    work.furnish(account)
    urls = [f"https://example.com/{PRIVATE}/{number}" for number in range(3)]
    batch = submit(account.pk, Order(urls, name=HOSTILE, pace=Pace(1))).batch
    with transaction.atomic():
        first, rest = parcels.part(ending.take_waiting(account.pk, [batch.id]), [batch.first_id])
        ending.apply([ending.Change(parcel, Status.FAILED, "It is gone.") for parcel in first])
        parcels.put_back(rest)
    return {"batch_id": batch.id, "submission_id": batch.first_id}
