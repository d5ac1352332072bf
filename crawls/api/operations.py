"""The Crawl API in the OpenAPI document: it has no envelope, and its errors are problems."""

from collections.abc import Iterable, Mapping
from typing import Any

from drf_spectacular.utils import OpenApiParameter, OpenApiResponse

from core.api import operations
from core.api.serializers import for_answer
from core.api.shapes import Credits, Shape, given, is_shape, shown
from crawls.api.documents import Crawl, CrawlInFull, CrawlResult
from providers.engines import ORDERED, Engines

_PROBLEMS = {
    400: "`invalid_request`, `unknown_parameter`, `invalid_cursor` or `invalid_parameter`.",
    401: "`unauthenticated`: the key is missing, unknown or revoked.",
    402: "`payment_required`: the balance is too low.",
    403: "`forbidden`: API access is off.",
    404: "`crawl_not_found` or `content_not_found`.",
    409: "`crawl_not_finished` or `cost_changed`.",
    413: "`payload_too_large`.",
    422: "`invalid_parameter`, `invalid_start_url` or `idempotency_key_reused`.",
    429: "`rate_limited` or `too_many_crawls`; see Retry-After.",
    500: "`internal_error`.",
    503: "`maintenance` or `provider_unavailable`.",
}
DETAILS = OpenApiParameter("include", enum=["details"], description=operations.DETAILS.description)
AS_FILE = OpenApiParameter("download", bool, description="Send it as a file to save.")
IDEMPOTENT = OpenApiParameter(
    "Idempotency-Key",
    {"type": "string", "maxLength": 255},
    OpenApiParameter.HEADER,
    description="A retry with the same key and body is not charged again.",
)


def paging(default: int, maximum: int) -> list[OpenApiParameter]:
    size = {"type": "integer", "minimum": 1, "maximum": maximum, "default": default}
    return [
        OpenApiParameter("cursor", str, description="The last answer's `next_cursor`."),
        OpenApiParameter("limit", size, description="How many to return."),
        DETAILS,
    ]


class CrawlWithResults(Crawl, details=CrawlInFull):
    results: list[CrawlResult]
    next_cursor: str | None = shown("Null after the last result.")


class CrawlList(Shape):
    crawls: list[Crawl]
    next_cursor: str = shown(sparse=True)


class SubmitCrawl(Shape):
    dry_run: bool = given("Only count and price.", default=False)
    max_cost: float = given("Refuse above this.", min=0)
    engines: Engines = given(ORDERED)
    include_indexed: bool = given("Send pages that are known to be indexed too.", default=False)
    check_pages: bool = given("First look at unchecked pages, for a few seconds.", default=False)


class LeftOutPage(Shape):
    url: str
    reason: str = shown("A key of `left_out`.")
    detail: str
    sent_instead: str | None = shown("Its redirect's target or its canonical.")


class ForeseenProblem(Shape):
    code: str
    detail: str


class SubmittedCrawl(Shape):
    crawl_id: str
    dry_run: bool
    replayed: bool = shown("The crawl had been submitted before.")
    urls: int
    cost: Credits
    left_out: dict[str, int] = shown("By reason.")
    batch_ids: list[int]
    refusal: ForeseenProblem | None = shown("In a dry run: what a real call would get.", ready=True)
    unchecked: int = shown("Of `urls`: pages that we have not seen, which get a page check first.")
    stand_ins: int = shown("Of `urls`: pages that only a redirect or a canonical led to.")
    examples: list[LeftOutPage] = shown("The first 10 for each reason.", ready=True)
    waits_for_credits: bool = shown("Unpaid and unsent, until another job gives credits back.")


class Problem(ForeseenProblem):
    title: str
    status: int
    instance: str


class CrawlSection(operations.Section):
    security = [{"bearer": []}, {"apiKey": []}]
    query_error = 400

    def successes(self, answers: Mapping[Any, Any]) -> dict[Any, Any]:
        return {s: for_answer(one) if is_shape(one) else one for s, one in answers.items()}

    def failures(self, statuses: Iterable[int]) -> dict[Any, Any]:
        return {
            (s, "application/problem+json"): OpenApiResponse(for_answer(Problem), _PROBLEMS[s])
            for s in sorted({400, *statuses})
        }
