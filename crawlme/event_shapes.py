"""Webhook calls, as the OpenAPI document describes them. Their data comes from every app."""

from datetime import date, datetime
from typing import Any

from drf_spectacular.plumbing import process_webhooks
from drf_spectacular.utils import OpenApiResponse, OpenApiWebhook, extend_schema

from core.api.serializers import for_answer
from core.api.shapes import Credits, Field, Shape, shape_of, shown
from crawls.api.documents import PlainCrawl
from imports.describing import ImportSummary
from submissions.reports.batches import EndedBatch
from watches.models import QUESTIONS, Outcome, Trouble
from webhooks.models import EventType


class EventData(Shape):
    account_id: int = shown("Yours, or a customer's.")


class EndedCrawl(EventData, PlainCrawl):
    pass


class FailedWatch(EventData):
    watch_id: int
    name: str
    url: str
    status: str = shown(
        "PARTIAL if only a child failed.", choices=[Outcome.FAILED.value, Outcome.PARTIAL.value]
    )
    error: str
    message: str


class SiteEvent(EventData):
    site_id: int
    url: str


class LostPages(SiteEvent):
    message: str
    pages: int
    since: date
    until: date
    examples: list[str] = shown("Up to ten of the URLs.")


class SiteTrouble(SiteEvent):
    message: str
    kind: str = shown(choices=[kind.value for kind in Trouble if kind not in QUESTIONS])
    pages: int = shown("How many a noindex or a block touched.")


class HeldJump(EventData):
    site_id: int | None = shown("If an autopilot holds it.")
    watch_id: int | None = shown("If a watch holds it.")
    url: str
    message: str
    kind: str = shown(choices=[kind.value for kind in QUESTIONS])
    pages: int


class ReadyReport(SiteEvent):
    month: str
    percent_indexed: float | None
    gained: int
    lost: int
    fixed: int
    sent: int
    indexed_afterwards: int
    median_days: int | None
    spent: Credits


class FailedCredential(EventData):
    credential_id: int
    name: str
    message: str


class LowBalance(EventData):
    balance: Credits
    threshold: Credits


class TestedEndpoint(EventData):
    endpoint_id: int


DATA: dict[EventType, type[Shape]] = {
    EventType.BATCH_ENDED: EndedBatch,
    EventType.IMPORT_ENDED: ImportSummary,
    EventType.CRAWL_ENDED: EndedCrawl,
    EventType.WATCH_FAILED: FailedWatch,
    EventType.PAGES_LOST: LostPages,
    EventType.SITE_TROUBLE: SiteTrouble,
    EventType.SITE_RECOVERED: SiteTrouble,
    EventType.REPORT_READY: ReadyReport,
    EventType.JUMP_HELD: HeldJump,
    EventType.CREDENTIAL_FAILED: FailedCredential,
    EventType.BALANCE_LOW: LowBalance,
    EventType.TEST: TestedEndpoint,
}


def _call(event: EventType, data: type[Shape]) -> OpenApiWebhook:
    name, kind = event.name.title().replace("_", ""), Field(type=str, choices=[event.value])
    body = shape_of(f"{name}Event", type=kind, timestamp=datetime, data=data)
    describe = extend_schema(
        operation_id=event.value.replace(".", "_"),
        summary=event.label,
        description="Posted to your endpoint. A Standard Webhooks library verifies its"
        " `webhook-id`, `webhook-timestamp` and `webhook-signature` headers.",
        tags=["Webhook events"],
        request=for_answer(body),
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
