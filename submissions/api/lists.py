"""Finding batches and submissions."""

import re
from functools import partial
from types import SimpleNamespace
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import sees
from core.api.fields import IdField, WordField
from core.api.lists import LIST_PARAMETERS, Listing, export_format
from core.api.responses import success
from core.api.schema import Shape, answers
from core.errors import Refusal
from submissions.api import schema
from submissions.api.filters import PeriodFilterSerializer, ReportView
from submissions.models import Batch, BatchStatus, Status
from submissions.reports import batch_search, batches, export, search
from submissions.reports.batches import Summary

MAX_IDS = 1000


class ListedBatchSerializer(schema.BatchSerializer):
    name = serializers.CharField(allow_blank=True)
    cancelled = serializers.IntegerField(help_text="A part of `failed`.")
    refunded = serializers.FloatField(help_text="Credits given back.")
    engines = schema.engine_list("Those that the order named, if any.", required=True)
    not_before = by_engine = waits = None  # type: ignore[assignment]


class EndedBatchSerializer(ListedBatchSerializer):
    by_engine = schema.EngineCountSerializer(many=True)  # type: ignore[assignment]


class BatchFilterSerializer(PeriodFilterSerializer):
    status = WordField(BatchStatus.values, required=False)
    name = serializers.CharField(required=False, max_length=200, help_text="A part of the name.")


class BatchStatesSerializer(Shape):
    batches = ListedBatchSerializer(many=True, help_text="In the order asked for.")
    not_found = serializers.ListField(child=serializers.IntegerField())


class FoundSubmissionSerializer(schema.SubmissionSerializer):
    reason = serializers.CharField(allow_null=True, help_text="Why it failed.")
    refunded = serializers.FloatField(help_text="Credits given back.")
    index_status = serializers.CharField(help_text="What a search engine's own API last said.")
    index_reason = serializers.CharField(allow_null=True)
    index_checked_at = serializers.DateTimeField(allow_null=True)
    engines_promised = schema.engine_list("Those that SUCCESS needs.", required=True)
    engines_told = schema.engine_list("Those told so far.", required=True)
    wait_reason = serializers.CharField(allow_null=True, help_text="Why it has not ended yet.")
    not_before = serializers.DateTimeField(allow_null=True, help_text="The time that it waits for.")
    index = None  # type: ignore[assignment]


class SubmissionFilterSerializer(PeriodFilterSerializer):
    status = WordField(Status.names, required=False)
    batch_id = IdField(required=False)
    host = serializers.CharField(required=False, max_length=2048, help_text="With or without www.")
    text = serializers.CharField(required=False, max_length=2048, help_text="A part of the URL.")


def present_batch(row: Any) -> dict[str, Any]:
    return Summary._make(row).as_detailed_json()


def find_rows(query: search.Search, before: int | None, after: int | None, limit: int) -> list[Any]:
    rows = export.present(search.find(query, before, after, limit))
    return [SimpleNamespace(**row) for row in rows]


def summaries(**conditions: Any) -> QuerySet[Batch, Any]:
    return Batch.objects.filter(**conditions).values_list(*Summary._fields, named=True)


BATCHES = Listing("batches", ListedBatchSerializer, present_batch)
SUBMISSIONS = Listing("submissions", FoundSubmissionSerializer, vars)


class BatchesView(ReportView):
    @needs(Scope.READ)
    @extend_schema(
        operation_id="list_batches",
        summary="List batches, newest first",
        tags=["Batches"],
        parameters=[BatchFilterSerializer, *LIST_PARAMETERS],
        responses=BATCHES.answers(404),
    )
    def get(self, request: Request) -> HttpResponseBase:
        """A reseller's key lists its customers' batches too."""
        wanted = self.wanted(request, BatchFilterSerializer)
        return BATCHES.respond(
            request, *batch_search.sources(summaries(), self.principal, **wanted)
        )


class BatchStatesView(ReportView):
    @needs(Scope.READ)
    @extend_schema(
        operation_id="get_batch_states",
        summary="Read many batches' summaries in one call",
        tags=["Batches"],
        parameters=[
            OpenApiParameter(
                "ids", str, required=True, description=f"Up to {MAX_IDS:,}, with commas between."
            )
        ],
        responses=answers({200: BatchStatesSerializer}, 422),
    )
    def get(self, request: Request) -> HttpResponseBase:
        parts = ",".join(request.query_params.getlist("ids")).replace(",", " ").split()
        if not 0 < len(parts) <= MAX_IDS or not all(re.fullmatch("[0-9]{1,18}", p) for p in parts):
            raise Refusal(f"ids must be 1 to {MAX_IDS:,} batch ids, like 4,8,15.", field="ids")
        ids = list(dict.fromkeys(map(int, parts)))
        found = {
            row.id: present_batch(row) for row in summaries(pk__in=ids) if sees(self.principal, row)
        }
        return success(
            {
                "batches": [found[pk] for pk in ids if pk in found],
                "not_found": [pk for pk in ids if pk not in found],
            }
        )


class SearchView(ReportView):
    @needs(Scope.READ)
    @extend_schema(
        operation_id="search_submissions",
        summary="Find submissions by status, day, host or text",
        tags=["Submissions"],
        parameters=[SubmissionFilterSerializer, *LIST_PARAMETERS],
        responses=SUBMISSIONS.answers(404),
    )
    def get(self, request: Request) -> HttpResponseBase:
        wanted = self.wanted(request, SubmissionFilterSerializer)
        batch = (
            batches.summary(self.principal, wanted["batch_id"]) if "batch_id" in wanted else None
        )
        query = search.Search(
            self.principal,
            status=Status[wanted["status"]] if "status" in wanted else None,
            since=wanted.get("since"),
            until=wanted.get("until"),
            host=search.parse_host(wanted["host"]) if "host" in wanted else "",
            text=wanted.get("text", ""),
            within=batch.row_ids if batch else None,
        )
        if kind := export_format(request):
            return export.download(query, kind)
        return SUBMISSIONS.respond_with(request, partial(find_rows, query))
