"""Batches, rows and deliveries. They change only by ending rows, with their refund."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from accounts.admin.lists import OwnedTableAdmin
from accounts.admin.operations import operator
from accounts.models import Account
from core import urls
from core.admin_tools import (
    Found,
    LargeTableAdmin,
    Query,
    as_id,
    ask,
    in_credits,
    link_to,
    list_url,
)
from core.db import sql
from core.errors import NotFound, Refusal
from submissions import interventions
from submissions.interventions import Selection
from submissions.margin import admin as margin_admin  # noqa: F401 - registers its pages
from submissions.models import UNFINISHED, Batch, Delivery, Status, StatusCounts, Submission
from submissions.ordering import screening
from submissions.queue import parcels
from submissions.queue.restores import admin as restores_admin  # noqa: F401 - registers its page
from submissions.reports import listing, spellings, timeline

# SQLite joins at most 500 queries into one.
MAX_RUNS = 400
REASONS = {
    Status.CANCELLED: "The operator cancelled it before it was sent.",
    Status.FAILED: "The operator found that it cannot be sent.",
}
ONLY_WAITING = "A URL that has ended, or that a provider may have, is left as it is."
EVEN_AT_PROVIDERS = (
    "A URL that has ended is left as it is. So is one that its provider is being asked about this"
    " moment: try again in a minute. A job that its provider has not confirmed can only be failed"
    " whole, under Deliveries."
)


class EndForm(forms.Form):
    action = forms.CharField(widget=forms.HiddenInput)
    reason = forms.CharField(
        max_length=500,
        help_text="The account sees this beside each URL.",
        widget=forms.TextInput({"class": "vLargeTextField"}),
    )
    at_providers = forms.BooleanField(
        required=False,
        label="Even if a provider may have it",
        help_text="For a job that its provider has lost. If the provider does have it, you pay for"
        " a URL that you have refunded.",
    )

    def __init__(self, request: HttpRequest, status: Status) -> None:
        ticked = request.POST.getlist(ACTION_CHECKBOX_NAME)
        initial = {"action": request.POST["action"], "reason": REASONS[status]}
        super().__init__(request.POST if "confirmed" in request.POST else None, initial=initial)
        self.fields[ACTION_CHECKBOX_NAME] = forms.Field(
            widget=forms.MultipleHiddenInput, initial=ticked
        )
        if status != Status.FAILED:
            del self.fields["at_providers"]


def _end(
    model_admin: admin.ModelAdmin[Any], request: HttpRequest, selection: Selection, status: Status
) -> HttpResponse | None:
    form = EndForm(request, status)
    total = sum(batch.total if ids is None else len(ids) for batch, ids in selection.items())
    if not form.is_valid():
        title = "Fail and refund" if status == Status.FAILED else "Cancel and refund"
        return ask(model_admin, request, title, form, f"{total:,} URLs chosen. {ONLY_WAITING}")
    reason, at_providers = form.cleaned_data["reason"], form.cleaned_data.get("at_providers", False)
    ended = interventions.end(
        selection, status, reason, operator(request), at_providers=at_providers
    )
    outcome = f"{status.label} and refunded {ended:,} of {total:,} URLs."
    if ended < total:
        messages.warning(
            request, f"{outcome} {EVEN_AT_PROVIDERS if at_providers else ONLY_WAITING}"
        )
    else:
        messages.success(request, outcome)
    return None


class EndingAdmin(OwnedTableAdmin[Any]):
    actions = ["cancel", "fail"]

    def selection(self, chosen: QuerySet[Any]) -> Selection:
        raise NotImplementedError

    @admin.action(description="Cancel what is waiting, with a refund")
    def cancel(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse | None:
        return _end(self, request, self.selection(chosen), Status.CANCELLED)

    @admin.action(description="Fail what has not ended, with a refund")
    def fail(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse | None:
        return _end(self, request, self.selection(chosen), Status.FAILED)


@admin.register(Batch)
class BatchAdmin(EndingAdmin):
    list_display = ["id", "name", "owner", "status", "url_list", "pending", "failed", "created_at"]
    more_fields = [
        *("completed_at", "successful", "cancelled", "purged", "action", "idempotency_key"),
        *("cost", "charge", "pool"),
    ]
    list_filter = ["status"]
    text_field = "name"
    search_help_text = "A batch's id, an account's name, a whole URL, or text in a batch's name."

    cost = in_credits("credit_cost")

    @admin.display(description="URLs")
    def url_list(self, batch: Batch) -> str:
        address = list_url("submissions_submission", q=f"batch:{batch.pk}")
        return format_html('<a href="{}">{}</a>', address, f"{batch.total:,}")

    def find(self, query: Query) -> Found:
        rows, _, term, before = query
        if "://" in term:
            ids = _with_url(Submission.objects.all(), term).values_list("batch_id", flat=True)
            return self.cut(_newest(rows.filter(pk__in=list(ids)), before))
        if charge_id := _named_id(term, "charge:"):
            return self.cut(_newest(rows.filter(charge_id=charge_id), before))
        return super().find(query)

    def selection(self, chosen: QuerySet[Batch]) -> Selection:
        return dict.fromkeys(chosen)


@admin.register(Submission)
class SubmissionAdmin(EndingAdmin):
    list_display = ["id", "url", "outcome", "owner", "its_batch", "submitted_at"]
    more_fields = ["paid", "updated_at"]
    list_filter = ["status"]
    text_field = "url"
    search_help_text = "A URL, an account's name, batch:12, a row's id, or text in a URL."

    paid = in_credits("price")

    @admin.display(description="status")
    def outcome(self, row: Submission) -> str:
        return format_html('{}<div class="quiet">{}</div>', row.get_status_display(), row.reason)

    @admin.display(description="batch")
    def its_batch(self, row: Submission) -> str:
        return link_to(Batch(pk=row.batch_id), row.batch_id)

    def find(self, query: Query) -> Found:
        rows, filters, term, before = query
        if "://" in term:
            return self.cut(_newest(_with_url(rows, term), before))
        if batch_id := _named_id(term, "batch:"):
            if not (batch := Batch.objects.filter(pk=batch_id).first()):
                raise NotFound(f"There is no batch {batch_id}.")
            return self.page(rows & batch.rows, before)
        if filters and not term:
            return self._merged(query, StatusCounts.objects.all()) or super().find(query)
        found = super().find(query)
        if "." in term and not found.ids:
            # Text is looked for only among the newest rows, and a URL among all.
            with suppress(Refusal):
                if ids := _newest(_with_url(rows, f"https://{term}"), before):
                    return self.cut(ids)
        return found

    def of_account(self, query: Query, account: Account) -> Found:
        found = self._merged(query, StatusCounts.objects.filter(account=account))
        return found or self.scan(query.rows.filter(account=account), query.before)

    def _merged(self, query: Query, status_counts: QuerySet[StatusCounts]) -> Found | None:
        """The index holds a run of ids for each account and status. None if it cannot serve."""
        statuses = [s for s in Status if query.filters in ({}, {"status__exact": [str(s.value)]})]
        runs = [
            (account_id, status.value)
            for status in statuses
            for account_id in status_counts.filter(
                of_customers=False, **{f"{status.name.lower()}__gt": 0}
            ).values_list("account_id", flat=True)[: MAX_RUNS + 1]
        ]
        if not statuses or len(runs) > MAX_RUNS:
            return None
        if not runs:
            return Found([])
        limit = self.list_per_page + 1
        run = listing.run_of_ids("account_id", " AND id < %s")
        before = query.before or 2**63 - 1
        values = [v for owner, status in runs for v in (owner, owner, status, before, limit)]
        merged = f"{' UNION ALL '.join([run] * len(runs))} ORDER BY id DESC LIMIT %s"
        return self.cut([row_id for (row_id,) in sql.fetch_all(merged, [*values, limit])])

    def selection(self, chosen: QuerySet[Submission]) -> Selection:
        return _by_batch(chosen.values_list("pk", "batch_id"))

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        row = context["original"]
        context["can_end"] = row.status in UNFINISHED
        context["events"] = [
            (event, link_to(event.link, event.link_label) if event.link else "")
            for event in timeline.of(row)
        ]
        return super().render_change_form(request, context, *args, **kwargs)


@admin.register(Delivery)
class DeliveryAdmin(LargeTableAdmin[Delivery]):
    list_display = ["id", "provider", "account", "size", "created_at", "closed_at", "summary"]
    # Not `route` or `state`, where an adapter may keep a token.
    more_fields = ["name", "action", "accepted", "due_at"]
    list_filter = ["provider", ("closed_at", admin.EmptyFieldListFilter)]
    list_select_related = ["provider", "account"]
    search_help_text = "A delivery's id."
    actions = ["fail"]

    @admin.action(description="Fail the URLs that are still open, with a refund")
    def fail(self, request: HttpRequest, chosen: QuerySet[Delivery]) -> HttpResponse | None:
        ids = sql.integers(delivery.pk for delivery in chosen)
        carried = parcels.read(f"delivery_id {sql.IN_INTEGERS}", [ids])
        rows = ((row_id, parcel.batch_id) for parcel in carried for row_id in parcel.ids)
        return _end(self, request, _by_batch(rows), Status.FAILED)


def _by_batch(rows: Iterable[tuple[int, int]]) -> Selection:
    """From the ids of each row and its batch."""
    ids: dict[int, list[int]] = defaultdict(list)
    for row_id, batch_id in rows:
        ids[batch_id].append(row_id)
    return {batch: ids[batch.pk] for batch in Batch.objects.filter(pk__in=ids)}


def _named_id(term: str, prefix: str) -> int | None:
    return as_id(term[len(prefix) :].strip()) if term.lower().startswith(prefix) else None


def _with_url(rows: QuerySet[Submission], text: str) -> QuerySet[Submission]:
    try:
        url = urls.normalize(text)
    except urls.InvalidUrl as error:
        raise Refusal(f"That is not a whole URL. {error}") from None
    found = screening.rows_with(spellings.as_people_quote(url))
    return rows.filter(pk__in=[row.id for row in found])


def _newest(few: QuerySet[Any], before: int | None) -> list[int]:
    """Sorted here, since an ordering would tempt the planner to walk the primary key."""
    ids = few.order_by().values_list("pk", flat=True)
    return sorted((pk for pk in ids if not before or pk < before), reverse=True)
