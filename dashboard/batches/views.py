from collections.abc import Sequence
from typing import Any

from django.db.models import prefetch_related_objects
from django.http import HttpResponseBase
from django.shortcuts import render
from django.urls import path
from django.utils import timezone

from accounts.access.principals import Scope
from accounts.access.visibility import find
from accounts.models import Role
from core import exports, options
from core.api.listings import Listing
from core.api.shapes import like
from core.db.paging import Page
from dashboard.batches.forms import BatchFilter
from dashboard.shared import paging
from dashboard.shared.access import PageRequest, page
from dashboard.submissions.forms import RowFilter
from dashboard.submissions.views import describe
from providers.index_checks import buying
from submissions import control
from submissions.models import Batch
from submissions.queue import pacing
from submissions.reports import index_share, search
from submissions.reports.batches import ListedBatch
from submissions.reports.listing import Row
from submissions.reports.rows import download
from submissions.reports.search import Search

COLUMNS = (
    "id account_id name status total successful failed pending credit_cost refunded created_at"
    " completed_at cancelled"
)


class BatchOnPage(ListedBatch, order=COLUMNS):
    failed: int = like(ListedBatch.failed, source="failed_uncancelled")


def with_owners(request: PageRequest, rows: Sequence[Batch]) -> Sequence[Batch]:
    if request.account.role == Role.RESELLER:
        prefetch_related_objects(rows, "account")
    return rows


@page(Scope.READ)
def batches(request: PageRequest) -> HttpResponseBase:
    form = BatchFilter(request)
    if kind := exports.kind_in(request.GET):
        return Listing("batches", BatchOnPage).export(kind, form.batches())
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        shown = paging.paginate(request, form.batches())
        context |= {"page": shown, "batches": with_owners(request, shown.rows)}
        context["live"] = any(batch.pending for batch in shown)
    return render(request, "dashboard/batches/list.html", context)


@page(Scope.READ)
def batch(request: PageRequest, batch_id: int) -> HttpResponseBase:
    found = find(request.principal, Batch.objects.select_related("account"), pk=batch_id)
    form = RowFilter(request)
    if kind := exports.kind_in(request.GET):
        return download(form.search(found.row_ids), kind, f"batch-{found.pk}")
    context: dict[str, Any] = {
        "batch": found,
        "failed": found.failed_uncancelled,
        "refunded": found.refunded,
        "retention": options.current().retention_days,
        "form": form,
        "schedule": pacing.schedule_of(found, timezone.now()),
        "resubmittable": found.account_id == request.account.pk and control.can_resubmit(found),
    }
    if found.successful and found.action == "update" and found.purged < found.total:
        context["share"] = index_share.of(found)
        own = found.account_id == request.account.pk
        context["checks_on_sale"] = own and buying.is_on_sale(found.account_id)
    if form.is_valid():
        shown = _in_given_order(request, form.search(found.row_ids), found.row_ids.stop)
        context |= {"page": shown, "rows": describe(request, shown.rows)}
    return render(request, "dashboard/batches/detail.html", context)


def _in_given_order(request: PageRequest, wanted: Search, end: int) -> Page[Row]:
    """Cursors count back from the batch's end, so that the pager's newest is its first row."""

    def fetch(before: int | None, after: int | None, limit: int) -> list[Row]:
        if after is not None:
            return search.find(wanted, end - after, None, limit)
        return search.find(wanted, None, 0 if before is None else end - before, limit)

    return paging.paginate(request, fetch, key=lambda row: end - row.id)


urlpatterns = [
    path("batches", batches, name="batches"),
    path("batches/<id:batch_id>", batch, name="batch"),
]
