"""Batches, rows and deliveries. They change only by ending waiting rows, with their refund."""

from collections import defaultdict
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from accounts import activity
from accounts.admin.lists import OwnedTableAdmin
from accounts.admin.operations import operator
from accounts.models import Account
from core import sql, urls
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
from core.errors import NotFound, Refusal
from submissions import ending, listing, screening
from submissions.models import Batch, Delivery, Status, Submission, Tally

# SQLite joins at most 500 queries into one.
MAX_RUNS = 400
REASONS = {
    Status.CANCELLED: "The operator cancelled it before it was sent.",
    Status.FAILED: "The operator found that it cannot be sent.",
}

Selection = dict[Batch, list[int] | None]  # Each batch's chosen rows, or None for all of them.


class EndForm(forms.Form):
    action = forms.CharField(widget=forms.HiddenInput)
    reason = forms.CharField(
        max_length=500,
        help_text="The account sees this beside each URL.",
        widget=forms.TextInput({"class": "vLargeTextField"}),
    )

    def __init__(self, request: HttpRequest, status: Status) -> None:
        ticked = request.POST.getlist(ACTION_CHECKBOX_NAME)
        initial = {"action": request.POST["action"], "reason": REASONS[status]}
        super().__init__(request.POST if "confirmed" in request.POST else None, initial=initial)
        self.fields[ACTION_CHECKBOX_NAME] = forms.Field(
            widget=forms.MultipleHiddenInput, initial=ticked
        )


class EndingAdmin(OwnedTableAdmin[Any]):
    actions = ["cancel", "fail"]

    def selection(self, chosen: QuerySet[Any]) -> Selection:
        raise NotImplementedError

    @admin.action(description="Cancel what is waiting, with a refund")
    def cancel(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse | None:
        return self._end(request, self.selection(chosen), Status.CANCELLED, "Cancel")

    @admin.action(description="Fail what is waiting, with a refund")
    def fail(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse | None:
        return self._end(request, self.selection(chosen), Status.FAILED, "Fail")

    def _end(
        self, request: HttpRequest, selection: Selection, status: Status, verb: str
    ) -> HttpResponse | None:
        form = EndForm(request, status)
        total = sum(batch.total if ids is None else len(ids) for batch, ids in selection.items())
        rule = "A URL that has ended, or that a provider may have, is left as it is."
        if not form.is_valid():
            return ask(self, request, f"{verb} and refund", form, f"{total:,} URLs chosen. {rule}")
        ended, reason = 0, form.cleaned_data["reason"]
        for batch, ids in selection.items():
            with transaction.atomic():
                if count := ending.end_waiting(batch.account_id, [batch.pk], status, reason, ids):
                    what = f"{status.label} and refunded {count:,} URLs of batch {batch.pk}"
                    activity.record(batch.account, f"{what}: {reason}", operator(request))
            ended += count
        outcome = f"{status.label} and refunded {ended:,} of {total:,} URLs."
        if ended < total:
            messages.warning(request, f"{outcome} {rule}")
        else:
            messages.success(request, outcome)
        return None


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
    search_help_text = "A whole URL, an account's name, batch:12, a row's id, or text in a URL."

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
            return self._merged(query, Tally.objects.all()) or super().find(query)
        return super().find(query)

    def of_account(self, query: Query, account: Account) -> Found:
        found = self._merged(query, Tally.objects.filter(account=account))
        return found or self.scan(query.rows.filter(account=account), query.before)

    def _merged(self, query: Query, tallies: QuerySet[Tally]) -> Found | None:
        """The index holds a run of ids for each account and status. None if it cannot serve."""
        statuses = [s for s in Status if query.filters in ({}, {"status__exact": [str(s.value)]})]
        runs = [
            (account_id, status.value)
            for status in statuses
            for account_id in tallies.filter(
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
        ids: dict[int, list[int]] = defaultdict(list)
        for row_id, batch_id in chosen.values_list("pk", "batch_id"):
            ids[batch_id].append(row_id)
        return {batch: ids[batch.pk] for batch in Batch.objects.filter(pk__in=ids)}


@admin.register(Delivery)
class DeliveryAdmin(LargeTableAdmin[Delivery]):
    list_display = ["id", "provider", "account", "size", "created_at", "closed_at", "summary"]
    # Not `route` or `state`, where an adapter may keep a token.
    more_fields = ["name", "action", "accepted", "due_at"]
    list_filter = ["provider", ("closed_at", admin.EmptyFieldListFilter)]
    list_select_related = ["provider", "account"]
    search_help_text = "A delivery's id."


def _named_id(term: str, prefix: str) -> int | None:
    return as_id(term[len(prefix) :].strip()) if term.lower().startswith(prefix) else None


def _with_url(rows: QuerySet[Submission], text: str) -> QuerySet[Submission]:
    try:
        url = urls.normalize(text)
    except urls.InvalidUrl as error:
        raise Refusal(f"That is not a whole URL. {error}") from None
    return rows.filter(pk__in=[row.id for row in screening.rows_with([url])])


def _newest(few: QuerySet[Any], before: int | None) -> list[int]:
    """Sorted here, since an ordering would tempt the planner to walk the primary key."""
    ids = few.order_by().values_list("pk", flat=True)
    return sorted((pk for pk in ids if not before or pk < before), reverse=True)
