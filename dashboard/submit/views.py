"""Paste, see the cost, confirm."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from accounts.access.principals import Scope
from core import options
from core.errors import Refusal
from dashboard.batches.control import outlook
from dashboard.shared.access import PageRequest, form_page, refusals_to
from dashboard.shared.forms import offer_engines
from dashboard.submit.forms import Confirmation, SubmitForm
from dashboard.templatetags.formats import credits
from imports.sources import pasting
from providers.routing import eligible_providers
from submissions.ordering import pricing, repeats
from submissions.ordering.orders import Order


@form_page(Scope.SUBMIT)
def submit(request: PageRequest) -> HttpResponse:
    account = request.account
    form = SubmitForm(request.POST or None)
    offer_engines(form, account.pk)
    context: dict[str, Any] = {
        "form": form,
        "limits": options.current(),
        "price": pricing.span(account.pk),
        "no_provider": not (account.sandbox or eligible_providers.available(account.pk)),
    }
    if form.is_valid():
        with refusals_to(form):
            reading = pasting.read(form.cleaned_data["urls"], request.POST.getlist("columns"))
            context["reading"] = reading
            if reading.chosen:
                order = form.order(_within_limits(reading.entries))
                pay_again = request.POST.get("again") == repeats.key_for(order)
                with refusals_to(form):
                    if "confirm" in request.POST:
                        return _charge(request, order, pay_again)
                context |= _preview(request, order, pay_again)
                context["invalid"] = reading.rejected + context["preview"].invalid
    return render(request, "dashboard/submit/form.html", context)


def _within_limits(entries: list[str]) -> list[str]:
    maximum = options.current().maximum_batch_size
    if len(entries) > maximum:
        raise Refusal(
            f"This has {len(entries):,} URLs, and one batch takes {maximum:,}."
            " Send it in parts, or import it as a file.",
            field="urls",
        )
    return entries


def _preview(request: PageRequest, order: Order, pay_again: bool) -> dict[str, Any]:
    offer = repeats.offer(request.account.pk, order, pay_again)
    return outlook(request.account, offer.order, offer.preview) | {
        "offer": offer,
        "pay_again": pay_again,
        "shown": repeats.key_for(order),
    }


def _charge(request: PageRequest, order: Order, pay_again: bool) -> HttpResponse:
    seen = Confirmation(request.POST)
    if not seen.is_valid() or seen.cleaned_data["shown"] != repeats.key_for(order):
        raise Refusal(
            "The list has changed, or its options, so nothing was charged. Check it, and confirm."
        )
    after, cost = seen.cleaned_data["after"] or 0, seen.cleaned_data["cost"]
    try:
        receipt = repeats.submit(
            request.account.pk, order, after=after, max_cost=cost, pay_again=pay_again
        )
    except repeats.ChargedAlready as repeat:
        messages.info(request, repeat.message)
        return redirect("batch", repeat.batch_id)
    batch = receipt.batch
    count = "1 URL is" if batch.total == 1 else f"{batch.total:,} URLs are"
    messages.success(request, f"{count} queued. Your balance is {credits(receipt.balance)}.")
    return redirect("batch", batch.id)


urlpatterns = [path("submit", submit, name="submit")]
