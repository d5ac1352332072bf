"""Finding batches and submissions."""

import re
from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import visible
from core import exports
from core.api.listings import Listing
from core.api.operations import Section
from core.api.shapes import Id, Shape, given, shown
from core.db import paging
from core.errors import Refusal
from submissions.api.filters import HostFilter, PeriodFilter, ReportView
from submissions.models import Batch, BatchStatus, Status
from submissions.reports import batch_search, batches, rows, search
from submissions.reports.batches import ListedBatch, Summary

operation = Section("Batches")

MAX_IDS = 1000
IDS = OpenApiParameter("ids", required=True, description=f"Up to {MAX_IDS:,}, with commas between.")


class BatchFilter(PeriodFilter):
    status: BatchStatus = given()
    name: str = given("A part of the name.", max=200)


class BatchStates(Shape):
    batches: list[ListedBatch] = shown("In the order asked for.")
    not_found: list[int]


class RowFilter(HostFilter):
    status: Status = given()
    batch_id: Id = given()
    text: str = given("A part of the URL.", max=2048)


def summaries(**conditions: Any) -> QuerySet[Batch, Any]:
    return Batch.objects.filter(**conditions).values_list(*Summary._fields, named=True)


def as_summaries(found: Iterable[Any]) -> list[Summary]:
    return list(map(Summary._make, found))


BATCHES = Listing("batches", ListedBatch, BatchFilter)
SUBMISSIONS = Listing("submissions", rows.FoundSubmission, RowFilter)


class BatchesView(ReportView):
    @needs(Scope.READ)
    @operation("list_batches", BATCHES, 404)
    def get(self, request: Request) -> HttpResponseBase:
        """List batches, newest first.

        A reseller's key lists its customers' batches too.
        """
        wanted = self.wanted()  # First, since it narrows the principal.
        runs = batch_search.sources(summaries(), self.principal, **wanted)
        return self.listed(paging.expanded(paging.merged(*runs), as_summaries))


class BatchStatesView(ReportView):
    @needs(Scope.READ)
    @operation("get_batch_states", BatchStates, parameters=[IDS])
    def get(self, request: Request) -> HttpResponseBase:
        """Read many batches' summaries in one call."""
        parts = ",".join(request.query_params.getlist("ids")).replace(",", " ").split()
        if not 0 < len(parts) <= MAX_IDS or not all(re.fullmatch("[0-9]{1,18}", p) for p in parts):
            raise Refusal(f"ids must be 1 to {MAX_IDS:,} batch ids, like 4,8,15.", field="ids")
        ids = list(dict.fromkeys(map(int, parts)))
        found = {
            row.id: row for row in as_summaries(visible(self.principal, summaries(pk__in=ids)))
        }
        missing = [pk for pk in ids if pk not in found]
        return self.answer(batches=[found[pk] for pk in ids if pk in found], not_found=missing)


class SearchView(ReportView):
    @needs(Scope.READ)
    @Section("Submissions")("search_submissions", SUBMISSIONS, 404)
    def get(self, request: Request) -> HttpResponseBase:
        """Find submissions by status, day, host or text."""
        wanted = self.wanted()
        if "batch_id" in wanted:
            wanted["within"] = batches.summary(self.principal, wanted.pop("batch_id")).row_ids
        query = search.Search(self.principal, **wanted)
        if kind := exports.kind_in(request.query_params):
            return rows.download(query, kind)
        return self.listed(rows.found(query))
