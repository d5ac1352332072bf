import base64
from typing import Any

import orjson
from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from core.api.fields import IdField
from core.api.lists import EXPORT_ANSWERS, LIST_PARAMETERS, BadCursor, export_format, page_limit
from core.api.responses import success
from core.api.schema import Shape, answers
from submissions.api.filters import PeriodFilterSerializer, ReportView
from submissions.reports.search import parse_host
from submissions.reports.usage_report import GROUPS, UsageReport, in_credits


class UsageFilterSerializer(PeriodFilterSerializer):
    group_by = serializers.CharField(
        default="day",
        max_length=100,
        help_text="Any of `day`, `account` and `host`, with commas between.",
    )
    host = serializers.CharField(required=False, max_length=2048, help_text="With or without www.")

    def validate_group_by(self, text: str) -> list[str]:
        words = text.lower().replace("customer", "account").replace(",", " ").split()
        if not words or set(words) - GROUPS.keys():
            raise serializers.ValidationError(f"Give any of {', '.join(GROUPS)}.")
        return list(dict.fromkeys(words))


class UsageFiguresSerializer(Shape):
    submitted = serializers.IntegerField()
    successful = serializers.IntegerField()
    failed = serializers.IntegerField(help_text="Cancelled URLs count here too.")
    pending = serializers.IntegerField()
    spent = serializers.FloatField(help_text="Credits, net of refunds.")
    cancelled = serializers.IntegerField(help_text="A part of `failed`.")


class UsageLineSerializer(UsageFiguresSerializer):
    day = serializers.DateField(required=False, help_text="When the URLs were submitted.")
    account_id = IdField(required=False)
    account_name = serializers.CharField(required=False)
    host = serializers.CharField(required=False)


class UsageSerializer(Shape):
    usage = UsageLineSerializer(many=True)
    totals = UsageFiguresSerializer(help_text="Of all pages.")
    next_cursor = serializers.CharField(allow_null=True)


class UsageView(ReportView):
    @needs(Scope.READ)
    @extend_schema(
        operation_id="get_usage",
        summary="Add up submitted URLs by day, account and host",
        tags=["Reports"],
        parameters=[UsageFilterSerializer, *LIST_PARAMETERS],
        responses=answers({200: UsageSerializer}, 404, 422) | EXPORT_ANSWERS,
    )
    def get(self, request: Request) -> HttpResponseBase:
        """Usage is kept when submissions are purged. A reseller's includes its customers'."""
        wanted = self.wanted(request, UsageFilterSerializer)
        if "host" in wanted:
            wanted["host"] = parse_host(wanted["host"])
        report = UsageReport.of(self.principal, **wanted)
        if kind := export_format(request):
            return report.download(kind)
        limit = page_limit(request)
        lines = report.page(_read_cursor(request, report), limit + 1)
        return success(
            {
                "usage": list(map(in_credits, lines[:limit])),
                "totals": in_credits(report.totals()),
                "next_cursor": _cursor(lines[limit - 1], report) if len(lines) > limit else None,
            }
        )


def _cursor(line: dict[str, Any], report: UsageReport) -> str:
    values = orjson.dumps({key: line[key] for key in report.keys})
    return base64.urlsafe_b64encode(values).decode().rstrip("=")


def _read_cursor(request: Request, report: UsageReport) -> list[Any]:
    if not (text := request.query_params.get("cursor")):
        return []
    try:
        line = UsageLineSerializer(
            data=orjson.loads(base64.urlsafe_b64decode(f"{text}==")), partial=True
        )
    except ValueError:
        raise BadCursor from None
    if not line.is_valid() or set(line.validated_data) != set(report.keys):
        raise BadCursor
    return [line.validated_data[key] for key in report.keys]
