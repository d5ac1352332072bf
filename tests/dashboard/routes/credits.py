from billing.models import Method, Purchase, State
from tests.dashboard.walk import OWNER, PRIVATE, SIGNED_IN, Route

ROUTES = [
    Route("buy-credits", SIGNED_IN),
    Route("buy-credits", SIGNED_IN, post={"pack": "starter"}),
    Route("purchase-pay", OWNER),
    Route("purchase-invoice", OWNER),
    *(
        Route(name, SIGNED_IN, post={})
        for name in ("purchase-start", "top-ups-stop", "card-remove", "low-balance-mail")
    ),
]


def furnish(account):
    purchase = Purchase.objects.create(
        account=account,
        method=Method.CHECKOUT,
        status=State.EXPIRED,
        credits=1000_00,
        price=19_00,
        currency="usd",
        invoice_url=f"https://invoice.example.com/{PRIVATE}",
    )
    return {"purchase_id": purchase.pk}
