from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import path
from rest_framework.request import Request

from accounts.access.principals import NotAllowed, Scope, needs, public
from accounts.access.visibility import find, visible
from accounts.api.authentication import KeyedView
from accounts.fronts.front import front_of
from accounts.ledger import MAX_NOTE_LENGTH
from accounts.models import Account
from billing import currencies, low_balance, models, sale
from billing.models import Method, State
from billing.payments import checkout, elsewhere, events, top_ups
from core.api import body, params
from core.api.listings import Listing
from core.api.operations import ALWAYS_IDEMPOTENT, IDEMPOTENT, Section
from core.api.responses import failure, success
from core.api.shapes import Credits, Id, Shape, given, shown
from core.errors import MalformedRequest, MethodNotAllowed, Refusal

MAX_EVENT_BYTES = 2**20

operation = Section("Payments")
_PURCHASES = models.Purchase.objects.select_related("pack")


def _money(name: str) -> Callable[[Any], str]:
    return lambda row: str(currencies.as_decimal(getattr(row, name), row.currency))


class Pack(Shape):
    name: str
    credits: Credits
    price: str = shown('Before tax, such as "19.00".', source=_money("price"))
    currency: str


class Sale(Shape):
    packs: list[Pack]
    buy_credits_url: str | None = shown("The operator's own page for buying.", source="link")
    contact_email: str | None


class Purchase(Shape):
    id: int
    account_id: int
    status: State = shown("Its credits have been added once it is `paid`.")
    method: Method
    pack: str | None = shown(source=lambda purchase: purchase.pack and purchase.pack.name)
    credits: Credits
    price: str = shown("Before tax.", source=_money("price"))
    currency: str
    total: str = shown("What was paid, with tax.", source=_money("total"))
    returned: str = shown("Of `total`: refunded, or in dispute.", source=_money("returned"))
    taken_back: Credits = shown("The same share of `credits`.")
    checkout_url: str | None = shown("Where to pay, while it is `open`.", source="pay_at")
    invoice_url: str | None = shown("Stripe's links expire; `/invoice` gives a new one.")
    created_at: datetime
    paid_at: datetime | None


class NewPurchase(Shape):
    pack: str = given("Its name.", max=50, required=True)
    save_card: bool = given("Stripe keeps the card, for automatic top-ups.")


class PurchaseFilter(Shape):
    status: State = given(lookup="status")


class Invoice(Shape):
    invoice_url: str


class TopUp(Shape):
    pack: str = given("The name of the pack to buy.", max=50, required=True)
    monthly_limit: str = given(
        'In the pack\'s currency and before tax, such as "100.00".', max=30, required=True
    )
    below: Credits = given("The account's low-balance threshold.")


class Billing(Shape):
    debt: Credits = shown("Spent before its payment was reversed. New credits pay it first.")
    has_saved_card: bool
    top_up: TopUp | None
    top_up_problem: str | None = shown("Why top-ups were stopped, or wait.")
    low_balance_mail: bool = given()


class PaidCredits(Shape):
    account_id: Id = given(required=True)
    amount: Credits = given(required=True)
    note: str = given("Shown in the account's transactions.", max=MAX_NOTE_LENGTH, blank=True)
    price: str = given('What was paid before tax, such as "19.00", for the margin.', max=30)
    currency: str = given("By default, the option `currency`.", max=3)


class PacksView(KeyedView):
    @needs(Scope.READ)
    @operation("list_packs", Sale)
    def get(self, request: Request) -> HttpResponseBase:
        """See what this account can buy."""
        return self.answer(sale.ways_for(self.principal.account()))


class PurchasesView(KeyedView):
    @needs(Scope.MANAGE)
    @operation("list_purchases", Listing("purchases", Purchase, PurchaseFilter))
    def get(self, request: Request) -> HttpResponseBase:
        """List purchases."""
        return self.listed(visible(self.principal, _PURCHASES))

    @needs(Scope.MANAGE)
    @operation(
        "create_purchase", Purchase, 201, 200, 409, body=NewPurchase, parameters=[IDEMPOTENT]
    )
    def post(self, request: Request) -> HttpResponseBase:
        """Begin to buy a pack.

        Open `checkout_url` in a browser to pay. The credits come once Stripe has the money.
        """
        asked, account = self.given(), self.principal.account()
        purchase, replayed = checkout.start(
            account,
            asked["pack"],
            front_of(account).origin,
            save_card=asked.get("save_card", False),
            key=params.idempotency_key(request) or "",
            actor=account,
        )
        return self.answer(purchase, 200 if replayed else 201)


class PurchaseView(KeyedView):
    @needs(Scope.MANAGE)
    @operation("get_purchase", Purchase)
    def get(self, request: Request, purchase_id: int) -> HttpResponseBase:
        """Read a purchase."""
        return self.answer(find(self.principal, _PURCHASES, pk=purchase_id))


class InvoiceView(KeyedView):
    @needs(Scope.MANAGE)
    @operation("get_invoice", Invoice)
    def get(self, request: Request, purchase_id: int) -> HttpResponseBase:
        """Get a new link to a purchase's invoice at Stripe."""
        purchase = find(self.principal, _PURCHASES, pk=purchase_id)
        return self.answer(invoice_url=checkout.invoice_url(purchase))


class SettingsView(KeyedView):
    def standing(self, account: Account) -> HttpResponse:
        buyer = top_ups.buyer_of(account.pk)
        return self.answer(
            debt=account.debt,
            has_saved_card=bool(buyer.card_id),
            top_up=top_ups.terms(buyer, account),
            top_up_problem=buyer.stopped_because or top_ups.obstacle(buyer, account.debt),
            low_balance_mail=buyer.low_balance_mail,
        )


class BillingView(SettingsView):
    @needs(Scope.MANAGE)
    @operation("get_billing", Billing)
    def get(self, request: Request) -> HttpResponseBase:
        """Read the debt, top-ups and low-balance mail."""
        return self.standing(self.principal.account())

    @needs(Scope.MANAGE)
    @operation("change_billing", Billing, body=Billing)
    def patch(self, request: Request) -> HttpResponseBase:
        """Switch the low-balance mail on or off."""
        account = self.principal.account()
        if (wanted := self.given().get("low_balance_mail")) is not None:
            low_balance.set_mail(account, wanted, account)
        return self.standing(account)


class TopUpView(SettingsView):
    @needs(Scope.MANAGE)
    @operation("set_top_up", Billing, body=TopUp)
    def put(self, request: Request) -> HttpResponseBase:
        """Buy a pack with the saved card whenever the balance is low."""
        asked, account = self.given(), self.principal.account()
        top_ups.switch_on(
            account, asked["pack"], asked["monthly_limit"], asked.get("below"), account
        )
        return self.standing(account)

    @needs(Scope.MANAGE)
    @operation("stop_top_up", Billing)
    def delete(self, request: Request) -> HttpResponseBase:
        """Switch top-ups off."""
        top_ups.switch_off(account := self.principal.account(), account)
        return self.standing(account)


class CardView(SettingsView):
    @needs(Scope.MANAGE)
    @operation("remove_card", Billing)
    def delete(self, request: Request) -> HttpResponseBase:
        """Have Stripe forget the saved card, which ends top-ups."""
        top_ups.remove_card(account := self.principal.account(), account)
        return self.standing(account)


class OperatorCreditsView(KeyedView):
    @needs(Scope.MANAGE)
    @operation(
        "add_paid_credits",
        Purchase,
        201,
        200,
        404,
        409,
        body=PaidCredits,
        parameters=[ALWAYS_IDEMPOTENT],
    )
    def post(self, request: Request) -> HttpResponseBase:
        """Add credits that were paid for another way.

        It takes the main key of an admin's account.
        """
        if not (operator := self.principal.account()).is_staff:
            raise NotAllowed("Only an admin's key can add credits.")
        if not (key := params.idempotency_key(request)):
            raise MalformedRequest("This needs an Idempotency-Key.", field="Idempotency-Key")
        purchase, replayed = elsewhere.add_credits(key=key, actor=operator, **self.given())
        return self.answer(purchase, 200 if replayed else 201)


@public
def stripe_event(request: HttpRequest) -> HttpResponse:
    """Served in maintenance too, since money that has been paid is owed."""
    try:
        if request.method != "POST":
            raise MethodNotAllowed(["POST"])
        content = b"".join(body.body_chunks(request, MAX_EVENT_BYTES))
        events.receive(content, request.headers.get("Stripe-Signature", ""))
    except Refusal as refusal:
        response = failure(refusal)
        for name, value in refusal.headers.items():
            response[name] = value
        return response
    return success({"received": True})


urlpatterns = [
    path("api/v2/packs", PacksView.as_view()),
    path("api/v2/purchases", PurchasesView.as_view()),
    path("api/v2/purchases/<id:purchase_id>", PurchaseView.as_view()),
    path("api/v2/purchases/<id:purchase_id>/invoice", InvoiceView.as_view()),
    path("api/v2/billing", BillingView.as_view()),
    path("api/v2/billing/top-up", TopUpView.as_view()),
    path("api/v2/billing/card", CardView.as_view()),
    path("api/v2/operator/credits", OperatorCreditsView.as_view()),
    path("billing/stripe", stripe_event),
]
