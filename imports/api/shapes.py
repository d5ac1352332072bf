"""What the import endpoints take and answer. `describing` has the summary, which events carry."""

from typing import Any

from core.api.operations import Error
from core.api.shapes import Credits, Id, Json, Shape, given, shown
from imports import control, models
from imports.describing import ImportSummary
from imports.files.reader import MAX_COLUMNS
from imports.lifecycle import MAX_NAME_LENGTH
from imports.models import State
from providers.engines import ORDERED, Engines
from sites.verdicts import Cause
from submissions.ordering.orders import MAX_DAYS


class ImportColumn(Shape):
    number: int
    name: str
    part: str = shown("Its sheet, or its file in a ZIP.")
    examples: list[str]
    chosen: bool


class ImportReason(Shape):
    kind: str = shown("`invalid`, `repeated`, `under_way` or `unindexable`.")
    reason: str
    count: int
    examples: list[str]
    cause: Cause | None = shown("Why it is unindexable.")


def _columns(job: models.Import) -> list[Json]:
    return [column | {"chosen": column["number"] in job.chosen_columns} for column in job.columns]


def _reasons(job: models.Import) -> list[Json]:
    return [group | {"cause": group.get("cause")} for group in job.reasons]


def _foreseen(job: Any) -> Json | None:
    """The view has noted which key asks."""
    refusal = (
        control.foreseen_refusal(job, key_id=job.asking_key_id)
        if job.state == State.READY
        else None
    )
    return {"code": refusal.code, "message": refusal.message} if refusal else None


class Import(ImportSummary):
    columns: list[ImportColumn] = shown(source=_columns, ready=True)
    reasons: list[ImportReason] = shown(source=_reasons, ready=True)
    sample: list[str] = shown("The first URLs.")
    warnings: list[str]
    refusal: Error | None = shown(
        "While READY: what confirming would get.", source=_foreseen, ready=True
    )


class ImportBatch(Shape):
    id: int
    status: str
    total: int
    pending: int
    successful: int
    failed: int = shown("FAILED and CANCELLED rows, as for any batch.")
    cancelled: int = shown("A part of `failed`.")
    credit_cost: Credits = shown("Before refunds.")
    refunded: Credits


class ImportFilter(Shape):
    status: State = given(lookup="state")
    account_id: Id = given("For a reseller: one customer's imports.", lookup="account_id")


class UploadForm(Shape):
    file: bytes = given(required=True)


class SitemapImport(Shape):
    url: str = given("A sitemap, a feed, or a bare site.", max=2048, required=True)
    name: str = given("For its batches; the address, if left out.", max=MAX_NAME_LENGTH, blank=True)


class ColumnChoice(Shape):
    columns: list[str] = given(
        "Each by its number or its name, or `all`.", min=1, max=MAX_COLUMNS, each=200, required=True
    )


class Review(Shape):
    check_pages: bool = given("Look at its pages now, free, and leave out the unindexable.")
    keep_unindexable: bool = given("Put back what was left out as unindexable.")


class Confirmation(Shape):
    spread_days: int = given("An equal share is sent each day, from now.", min=1, max=MAX_DAYS)
    check_pages: bool = given("Hold back and refund pages that cannot be indexed.")
    engines: Engines = given(ORDERED)
    max_cost: Credits = given("Refuse, rather than charge more than this.")
