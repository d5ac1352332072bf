"""Webhook calls, as the OpenAPI document describes them. Their data comes from every app."""

from typing import Any

from drf_spectacular.plumbing import process_webhooks
from drf_spectacular.utils import OpenApiResponse, OpenApiWebhook, extend_schema, inline_serializer
from rest_framework import serializers

from core.api.schema import Shape
from crawls.api.schema import CrawlSerializer
from imports.api.shapes import ImportSummarySerializer
from submissions.api.lists import EndedBatchSerializer
from watches.models import Outcome
from webhooks.models import EventType


class EventDataSerializer(Shape):
    account_id = serializers.IntegerField(help_text="Yours, or a customer's.")


class EndedCrawlSerializer(EventDataSerializer, CrawlSerializer):
    pages_waiting = pages_billed = pages_rendered = cost = None


class FailedWatchSerializer(EventDataSerializer):
    watch_id = serializers.IntegerField()
    name = serializers.CharField()
    url = serializers.CharField()
    status = serializers.ChoiceField(
        [Outcome.FAILED.value, Outcome.PARTIAL.value], help_text="PARTIAL if only a child failed."
    )
    error = serializers.CharField()


class LowBalanceSerializer(EventDataSerializer):
    balance = serializers.FloatField()
    threshold = serializers.FloatField()


class TestedEndpointSerializer(EventDataSerializer):
    endpoint_id = serializers.IntegerField()


DATA: dict[EventType, type[Shape]] = {
    EventType.BATCH_ENDED: EndedBatchSerializer,
    EventType.IMPORT_ENDED: ImportSummarySerializer,
    EventType.CRAWL_ENDED: EndedCrawlSerializer,
    EventType.WATCH_FAILED: FailedWatchSerializer,
    EventType.BALANCE_LOW: LowBalanceSerializer,
    EventType.TEST: TestedEndpointSerializer,
}


def _call(event: EventType, data: type[Shape]) -> OpenApiWebhook:
    fields: dict[str, Any] = {
        "type": serializers.ChoiceField([event.value]),
        "timestamp": serializers.DateTimeField(),
        "data": data(),
    }
    describe = extend_schema(
        operation_id=event.value.replace(".", "_"),
        summary=event.label,
        description="Posted to your endpoint. A Standard Webhooks library verifies its"
        " `webhook-id`, `webhook-timestamp` and `webhook-signature` headers.",
        tags=["Webhook events"],
        request=inline_serializer(f"{event.name.title().replace('_', '')}Event", fields),
        responses={
            200: OpenApiResponse(description="Any 2xx counts. Other answers are tried again."),
            410: OpenApiResponse(description="Disables the endpoint."),
        },
    )
    return OpenApiWebhook(event.value, describe)


def add_webhooks(result: dict[str, Any], generator: Any, **_: Any) -> dict[str, Any]:
    """The library's WEBHOOKS setting would leave their shapes out of the components."""
    calls = [_call(event, DATA[event]) for event in EventType]
    result["webhooks"] = process_webhooks(calls, generator.registry)
    result["components"] |= generator.registry.build({})
    return result
