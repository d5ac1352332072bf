from providers.connections.setup import add_provider
from submissions import intake
from submissions.ordering.orders import Order
from tests.dashboard.walk import PRIVATE, SIGNED_IN, Route

ROUTES = [
    Route("free-allowance", SIGNED_IN),
    Route("usage", SIGNED_IN),
    Route("usage", SIGNED_IN, query="group_by=host&format=csv"),
    Route("usage", SIGNED_IN, query="group_by=account,host"),
]


def furnish(account):
    add_provider("indexnow", {"endpoint": "http://engine.example.com"})
    intake.submit(account.pk, Order([f"https://{PRIVATE}.example/", "https://shop.example/"]))
    return {}
