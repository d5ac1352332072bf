from submissions import ending
from submissions.intake import submit
from submissions.models import Status
from submissions.ordering.orders import Order, Pace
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
    ending.end_waiting(account.pk, [batch.id], Status.FAILED, "It is gone.", [batch.first_id])
    return {"batch_id": batch.id, "submission_id": batch.first_id}
