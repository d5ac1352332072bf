"""Naming, pacing, cancelling and resubmitting a batch."""

from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone

from accounts.access.principals import Scope
from accounts.access.visibility import find, find_own
from accounts.models import Account
from core.errors import Refusal
from dashboard.batches.forms import EditForm, ResubmitForm
from dashboard.shared.access import PageRequest, action, form_page, refusals_to
from dashboard.shared.forms import offer_engines
from dashboard.templatetags.formats import credits
from providers import engines
from submissions import control, intake
from submissions.models import Batch
from submissions.ordering.orders import Order, Pace, Preview
from submissions.queue import pacing


def outlook(account: Account, order: Order, preview: Preview) -> dict[str, Any]:
    """For a preview's page: when its URLs would go, or the refusal that the order would get."""
    context = {"preview": preview, "left": account.balance - preview.cost}
    if not preview.accepted:
        return context
    try:
        intake.check_preview(account.pk, order, preview)
    except Refusal as refusal:
        return context | {"refusal": refusal.message}
    now = timezone.now()
    schedule = order.schedule(len(preview.accepted), now)
    return context | {"schedule": schedule, "starts_later": schedule[0][0] > now}


@form_page(Scope.SUBMIT)
def edit(request: PageRequest, batch_id: int) -> HttpResponse:
    batch = find(request.principal, Batch, pk=batch_id)
    form = EditForm(request.POST or None, initial={"name": batch.name})
    if form.is_valid():
        with refusals_to(form):
            pace = Pace() if "send_now" in request.POST else form.choices().get("pace")
            control.change(batch, request.actor, name=form.cleaned_data["name"], pace=pace)
            messages.success(request, "The new pace is set." if pace else "The name is saved.")
            return redirect("batch", batch.pk)
    context = {"batch": batch, "form": form, "schedule": pacing.schedule_of(batch, timezone.now())}
    return render(request, "dashboard/batch_control/edit.html", context)


@action(Scope.SUBMIT)
def cancel(request: PageRequest, batch_id: int) -> HttpResponse:
    batch = find(request.principal, Batch, pk=batch_id)
    count, refunded = control.cancel(batch, request.actor)
    if count:
        urls = "1 URL is" if count == 1 else f"{count:,} URLs are"
        refund = credits(refunded)
        messages.success(request, f"{urls} cancelled. Credits refunded: {refund}.")
    else:
        messages.info(request, "No URL was still waiting, so nothing was cancelled.")
    return redirect("batch", batch.pk)


@form_page(Scope.SUBMIT)
def resubmit(request: PageRequest, batch_id: int) -> HttpResponse:
    batch = find_own(request.principal, Batch, pk=batch_id)
    with_cancelled = "cancelled" in request.GET
    not_indexed = "not_indexed" in request.GET
    count = control.failures(batch, with_cancelled, not_indexed).count()
    pace = pacing.former_pace(batch, count) or Pace()
    initial = {
        "per_day": pace.per_day or None,
        "spread_days": pace.days or None,
        "engines": engines.names(batch.engines),
    }
    form = ResubmitForm(request.POST or None, initial=initial)
    offer_engines(form, batch.account_id)
    changes: dict[str, Any] = {"not_indexed": not_indexed}
    if form.is_valid():
        with refusals_to(form):
            changes |= form.changes()
            if "check" not in request.POST:
                cost = form.cleaned_data["cost"]
                receipt = control.resubmit(batch, with_cancelled, max_cost=cost, **changes)
                balance = credits(receipt.balance)
                messages.success(request, f"Resubmitted. Your balance is {balance}.")
                return redirect("batch", receipt.batch.id)
    context = {
        "batch": batch,
        "form": form,
        "with_cancelled": with_cancelled,
        "not_indexed": not_indexed,
    }
    with suppress(control.NothingToResubmit):
        order, _ = control.resubmission(batch, with_cancelled, **changes)
        context |= outlook(request.account, order, intake.preview(batch.account_id, order))
    return render(request, "dashboard/batch_control/resubmit.html", context)


urlpatterns = [
    path("batches/<id:batch_id>/edit", edit, name="batch-edit"),
    path("batches/<id:batch_id>/cancel", cancel, name="batch-cancel"),
    path("batches/<id:batch_id>/resubmit", resubmit, name="batch-resubmit"),
]
