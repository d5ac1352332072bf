from providers.connections.setup import add_provider
from providers.routing import eligible_providers
from submissions.intake import submit
from submissions.ordering.orders import Order
from tests.dashboard.walk import FAMILY, HOSTILE, PRIVATE, SIGNED_IN, Route

ROUTES = [
    Route("overview", SIGNED_IN),
    Route("submit", SIGNED_IN),
    Route("submit", SIGNED_IN, post={"urls": "https://example.com/<script>\nexample.com/<b>"}),
    Route("batches", SIGNED_IN),
    Route("batches", SIGNED_IN, query="format=csv"),
    Route("batch", FAMILY),
    Route("batch", FAMILY, query="format=csv"),
    Route("submissions", SIGNED_IN),
    Route("submissions", SIGNED_IN, query="format=csv&host=example.com&text=eyes"),
    Route("transactions", SIGNED_IN),
    Route("transactions", SIGNED_IN, query="format=csv"),
    Route("statements", SIGNED_IN),
]


def furnish(account):
    if not eligible_providers.available(account.pk):
        add_provider("indexnow", {"endpoint": "http://engine.test"})  # No worker runs to call it.
    order = Order([f"https://example.com/{PRIVATE}"], name=HOSTILE)
    return {"batch_id": submit(account.pk, order).batch.id}
