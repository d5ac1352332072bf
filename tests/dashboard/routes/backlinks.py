from providers.backlinks import tracking
from tests.dashboard.routes import batch_control
from tests.dashboard.walk import OWNER, PAYER, PRIVATE, SIGNED_IN, Route
from tests.support.stores import free_port

ROUTES = [
    Route("backlinks", SIGNED_IN),
    Route("backlinks", SIGNED_IN, post={"urls": "not-a-url://", "target": "example.org"}),
    Route("backlink-remove", OWNER, post={}),
    Route("batch-buy-checks", PAYER),
    Route("batch-buy-checks", PAYER, post={"cost": "100"}),
]


def furnish(account):
    [link] = tracking.track(
        account.pk, [(f"http://blog.example.com:{free_port()}/{PRIVATE}", "https://example.org/")]
    )
    return batch_control.furnish(account) | {"backlink_id": link.pk}
