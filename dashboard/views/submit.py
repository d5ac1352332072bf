"""Paste, see the cost, confirm."""

from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone

from core import options
from core.errors import IdempotencyConflict, Refusal
from core.money import MAX_AMOUNT
from dashboard.access import PageRequest, form_page, refusals_to
from dashboard.templatetags.formats import credits
from dashboard.views.batch_control import ChoicesForm
from imports import pasting
from providers import reach
from submissions import intake, repeats
from submissions.orders import Order

EXAMPLE = "https://example.com/new-page\nhttps://example.com/blog/latest-post"
# The server refuses a larger form unread, so it could not give the text back.
LIMIT = {
    "data-max-bytes": 2_500_000,
    "data-too-large": "This is too much to paste. Save it as a file, and import that.",
}

CHARGED_ONCE = "This list was submitted already, and was charged only once."


class SubmitForm(ChoicesForm):
    urls = forms.CharField(
        label="URLs",
        strip=False,
        widget=forms.Textarea({"rows": 12, "placeholder": EXAMPLE, "spellcheck": "false", **LIMIT}),
        help_text="One a line, or just as they come from a spreadsheet or an email.",
    )

    def order(self, entries: list[str]) -> Order:
        return Order(entries, **self.choices())


class Confirmation(forms.Form):
    """What the preview showed."""

    shown = forms.CharField()
    cost = forms.IntegerField(min_value=0, max_value=MAX_AMOUNT)
    repeating = forms.IntegerField(required=False, min_value=1, max_value=2**63 - 1)


@form_page
def submit(request: PageRequest) -> HttpResponse:
    account = request.account
    form = SubmitForm(request.POST or None)
    context: dict[str, Any] = {
        "form": form,
        "limits": options.current(),
        "no_provider": not (account.sandbox or reach.available(account.pk)),
    }
    if form.is_valid():
        with refusals_to(form):
            reading = _chosen_reading(request, form.cleaned_data["urls"], context)
            if reading is not None:
                order = form.order(_within_limits(reading.entries))
                with refusals_to(form):
                    if "confirm" in request.POST:
                        return _charge(request, order)
                context |= _preview(request, order) | {"ignored": reading.ignored}
    return render(request, "dashboard/submit/form.html", context)


def _chosen_reading(
    request: PageRequest, text: str, context: dict[str, Any]
) -> pasting.Reading | None:
    readings = pasting.readings(text)
    if len(readings) == 1:
        return readings[0]
    chosen = next((one for one in readings if one.label == request.POST.get("reading")), None)
    context |= {"readings": readings, "chosen": chosen}
    return chosen


def _within_limits(entries: list[str]) -> list[str]:
    maximum = options.current().maximum_batch_size
    if not entries:
        raise Refusal("There is no URL here. Each starts with https:// or http://.", field="urls")
    if len(entries) > maximum:
        raise Refusal(
            f"This has {len(entries):,} URLs, and one batch takes {maximum:,}."
            " Send it in parts, or import it as a file.",
            field="urls",
        )
    return entries


def _preview(request: PageRequest, order: Order) -> dict[str, Any]:
    preview = intake.preview(request.account.pk, order)
    return {
        "preview": preview,
        "schedule": order.schedule(len(preview.accepted), timezone.now()),
        "shown": repeats.key_for(order),
        "earlier": repeats.latest(request.account.pk, order),
        "left": request.account.balance - preview.cost,
    }


def _charge(request: PageRequest, order: Order) -> HttpResponse:
    seen = Confirmation(request.POST)
    if not seen.is_valid() or seen.cleaned_data["shown"] != repeats.key_for(order):
        raise Refusal(
            "The list has changed, or its options, so nothing was charged. Check it, and confirm."
        )
    key = repeats.key_for(order, seen.cleaned_data["repeating"] or 0)
    order = replace(order, idempotency_key=key, max_cost=seen.cleaned_data["cost"])
    try:
        receipt = intake.submit(request.account.pk, order)
    except IdempotencyConflict as conflict:  # The same list, from a preview with another cost.
        messages.info(request, CHARGED_ONCE)
        return redirect("batch", conflict.details["batch_id"])
    batch = receipt.batch
    if receipt.replayed:
        messages.info(request, CHARGED_ONCE)
    else:
        count = "1 URL is" if batch.total == 1 else f"{batch.total:,} URLs are"
        messages.success(request, f"{count} queued. Your balance is {credits(receipt.balance)}.")
    return redirect("batch", batch.id)


urlpatterns = [path("submit", submit, name="submit")]
