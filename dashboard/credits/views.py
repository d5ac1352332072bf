import uuid

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from accounts.access.principals import Scope
from accounts.access.visibility import find, visible
from billing import currencies, low_balance, sale
from billing.models import UNSETTLED, Purchase
from billing.payments import checkout, top_ups
from core import options
from core.admin_tools import as_id
from core.errors import Refusal
from dashboard.credits.forms import BuyForm, TopUpForm
from dashboard.shared.access import PageRequest, action, form_page, page, public_url, refusals_to
from dashboard.shared.paging import paginate
from submissions.ordering import pricing

_PURCHASES = Purchase.objects.select_related("pack")


@form_page(Scope.MANAGE, to_read=Scope.READ)
def buy_credits(request: PageRequest) -> HttpResponse:
    """Its own form is the one for top-ups. Stripe sends the buyer back here."""
    account = request.account
    ways, buyer = sale.ways_for(account), top_ups.buyer_of(account.pk)
    terms = top_ups.terms(buyer, account)
    initial = terms._asdict() if terms else {"below": account.low_balance_threshold}
    form = TopUpForm(ways.packs, request.POST or None, initial=initial)
    if form.is_valid():
        with refusals_to(form):
            pack, below, limit = (form.cleaned_data[n] for n in ("pack", "below", "monthly_limit"))
            top_ups.switch_on(account, pack, limit, below, request.actor)
            messages.success(request, "Automatic top-ups are on.")
            return redirect("buy-credits")
    context = {
        "ways": ways,
        "price": pricing.span(account.pk),
        "taxed": options.current().stripe_tax,
        "may_buy": sale.may_buy(account),
    }
    if Scope.MANAGE in request.principal.scopes:
        purchases, top_up_pack = visible(request.principal, _PURCHASES), buyer.top_up_pack
        returned = purchases.filter(pk=as_id(request.GET.get("purchase", "")) or 0).first()
        context |= {
            "manages": True,
            "token": uuid.uuid4(),
            "form": form,
            "buyer": buyer,
            "obstacle": top_ups.obstacle(buyer, account.debt),
            "spent": top_up_pack
            and currencies.in_words(top_ups.spent_this_month(buyer), top_up_pack.currency),
            "can_mail": settings.MAIL_ENABLED and sale.is_open(),
            "purchases": paginate(request, purchases, 20),
            "returned": returned,
            "awaited": returned and returned.status in UNSETTLED,
        }
    return render(request, "dashboard/credits/buy.html", context)


@action(Scope.MANAGE)
def buy(request: PageRequest) -> HttpResponse:
    if not (form := BuyForm(request.POST)).is_valid():
        raise Refusal("Choose a pack.")
    pack, save_card, token = (form.cleaned_data[name] for name in ("pack", "save_card", "token"))
    purchase, _ = checkout.start(
        request.account,
        pack,
        public_url(request),
        save_card=save_card,
        key=uuid.uuid5(token, f"{pack} {save_card}").hex,
        actor=request.actor,
    )
    return redirect("purchase-pay", purchase.pk)


@page(Scope.MANAGE)
def pay(request: PageRequest, purchase_id: int) -> HttpResponse:
    """The pages' policy lets no form lead to another site, not even by a redirect."""
    purchase = find(request.principal, _PURCHASES, pk=purchase_id)
    response = render(request, "dashboard/credits/pay.html", {"purchase": purchase})
    if purchase.pay_at:
        response["Refresh"] = f"0; url={purchase.pay_at}"
    return response


@page(Scope.MANAGE)
def invoice(request: PageRequest, purchase_id: int) -> HttpResponse:
    return redirect(checkout.invoice_url(find(request.principal, _PURCHASES, pk=purchase_id)))


@action(Scope.MANAGE)
def stop_top_ups(request: PageRequest) -> HttpResponse:
    top_ups.switch_off(request.account, request.actor)
    messages.success(request, "Automatic top-ups are off.")
    return redirect("buy-credits")


@action(Scope.MANAGE)
def remove_card(request: PageRequest) -> HttpResponse:
    top_ups.remove_card(request.account, request.actor)
    messages.success(request, "No card is saved now, and automatic top-ups are off.")
    return redirect("buy-credits")


@action(Scope.MANAGE)
def set_mail(request: PageRequest) -> HttpResponse:
    low_balance.set_mail(request.account, wanted := "wanted" in request.POST, request.actor)
    messages.success(request, f"The low-balance mail is {'on' if wanted else 'off'}.")
    return redirect("buy-credits")


ONE = "credits/purchases/<id:purchase_id>"
urlpatterns = [
    path("credits", buy_credits, name="buy-credits"),
    path("credits/buy", buy, name="purchase-start"),
    path(f"{ONE}/pay", pay, name="purchase-pay"),
    path(f"{ONE}/invoice", invoice, name="purchase-invoice"),
    path("credits/top-ups/stop", stop_top_ups, name="top-ups-stop"),
    path("credits/card/remove", remove_card, name="card-remove"),
    path("credits/mail", set_mail, name="low-balance-mail"),
]
