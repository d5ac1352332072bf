"""The Crawl API in the OpenAPI document."""

from collections.abc import Callable
from typing import Any, TypeVar

from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework import serializers

from core.api.schema import INCLUDE_DETAILS, Shape
from core.urls import MAX_LENGTH
from crawls.models import ErrorCode, OutputFormat, Status, StopReason
from crawls.parameters import DEFAULT_LIMIT, DISCOVERY, LIMIT, MAX_PATTERNS, MAX_WAYS
from fetching.rendering.modes import Render
from providers.api.fields import EnginesField

Handler = TypeVar("Handler", bound=Callable[..., Any])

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


def _count(meaning: str, default: int) -> serializers.IntegerField:
    return serializers.IntegerField(
        min_value=1, max_value=LIMIT, default=default, help_text=meaning
    )


def _patterns(meaning: str) -> serializers.ListField:
    text = serializers.CharField(max_length=MAX_LENGTH)
    return serializers.ListField(
        child=text, max_length=MAX_PATTERNS, required=False, help_text=meaning
    )


def _detail(kind: type[serializers.Field[Any, Any, Any, Any]], meaning: str) -> Any:
    return kind(required=False, allow_null=True, help_text=f"{meaning} With `include=details`.")


class NewCrawlSerializer(Shape):
    url = serializers.CharField(max_length=MAX_LENGTH, help_text="Where to start.")
    depth = _count("Link steps to follow. 1 gives the start page's links.", LIMIT)
    max_items = _count("The most URLs to return.", DEFAULT_LIMIT)
    max_pages = _count("The most pages to fetch, and so to pay for.", DEFAULT_LIMIT)
    include_patterns = _patterns("Return and open only URLs that contain one of these texts.")
    exclude_patterns = _patterns("Drop URLs that contain one of these texts.")
    follow_patterns = _patterns("Also open these, without returning them.")
    output_format = serializers.ChoiceField(
        OutputFormat.values, required=False, help_text="Also store each returned page."
    )
    discovery = serializers.ListField(
        child=serializers.ChoiceField(DISCOVERY),
        max_length=MAX_WAYS,
        required=False,
        help_text="`links`, and optionally `sitemap`, which adds what the site's sitemaps list.",
    )
    render = serializers.ChoiceField(
        Render.values,
        required=False,
        help_text="Which pages a browser renders. With `auto`, the default, those that need it.",
    )
    main_content = serializers.BooleanField(
        required=False, help_text="Only a page's main part: no navigation, banners or footers."
    )
    include_start = serializers.BooleanField(
        required=False, help_text="Return the start page too, as the first result."
    )


class CrawlErrorSerializer(Shape):
    code = serializers.ChoiceField(ErrorCode.values)
    detail = serializers.CharField()


class CrawlStateSerializer(Shape):
    crawl_id = serializers.CharField()
    status = serializers.ChoiceField(Status.values)
    stop_reason = serializers.ChoiceField(StopReason.values, required=False)
    error = CrawlErrorSerializer(required=False)
    finished_at = serializers.DateTimeField(required=False)


class CoverageSerializer(Shape):
    pages_fetched = serializers.IntegerField(help_text="Failed ones too.")
    pages_failed = serializers.IntegerField()
    items_found = serializers.IntegerField()


class CrawlSerializer(CrawlStateSerializer, NewCrawlSerializer):
    extract_calls = serializers.IntegerField(help_text="Always 0.")
    coverage = CoverageSerializer()
    duplicates_removed = serializers.IntegerField(help_text="Links to URLs that were known.")
    created_at = serializers.DateTimeField()
    sitemap_warnings = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="With `sitemap` discovery, or a sitemap as the start: what could not be read.",
    )
    account_id = _detail(serializers.IntegerField, "Whose it is: yours, or a customer's.")
    pages_waiting = _detail(serializers.IntegerField, "Pages still to open.")
    pages_billed = _detail(serializers.IntegerField, "Pages paid for.")
    pages_rendered = _detail(serializers.IntegerField, "Those of them that a browser rendered.")
    cost = _detail(serializers.FloatField, "Credits spent.")


class CrawlResultSerializer(Shape):
    url = serializers.CharField()
    content_status = serializers.ChoiceField(["pending", "fetched", "failed"], required=False)
    content_url = serializers.CharField(required=False)
    depth = _detail(serializers.IntegerField, "The fewest link steps from the start.")
    linked_from = _detail(serializers.CharField, "The first page found to link to it.")
    opened = _detail(serializers.BooleanField, "Whether it has been requested.")
    http_status = _detail(serializers.IntegerField, "After redirects.")
    final_url = _detail(serializers.CharField, "Where its redirects lead.")
    content_type = _detail(serializers.CharField, "Its media type.")
    title = _detail(serializers.CharField, "The page's title.")
    canonical = _detail(serializers.CharField, "The canonical URL that it declares.")
    noindex = _detail(serializers.BooleanField, "By meta tag or header.")
    problem = _detail(serializers.CharField, "Why it did not load, or was read in part.")
    rendered = _detail(serializers.BooleanField, "Whether it was read after its scripts had run.")


class CrawlWithResultsSerializer(CrawlSerializer):
    results = CrawlResultSerializer(many=True)
    next_cursor = serializers.CharField(allow_null=True, help_text="Null after the last result.")


class CrawlListSerializer(Shape):
    crawls = CrawlSerializer(many=True)
    next_cursor = serializers.CharField(required=False)


class SubmitCrawlSerializer(Shape):
    dry_run = serializers.BooleanField(default=False, help_text="Only count and price.")
    max_cost = serializers.FloatField(min_value=0, required=False, help_text="Refuse above this.")
    engines = EnginesField()


class ForeseenProblemSerializer(Shape):
    code = serializers.CharField()
    detail = serializers.CharField()


class SubmittedCrawlSerializer(Shape):
    crawl_id = serializers.CharField()
    dry_run = serializers.BooleanField()
    replayed = serializers.BooleanField(help_text="The crawl had been submitted before.")
    urls = serializers.IntegerField()
    cost = serializers.FloatField()
    left_out = serializers.DictField(child=serializers.IntegerField(), help_text="By reason.")
    batch_ids = serializers.ListField(child=serializers.IntegerField())
    refusal = ForeseenProblemSerializer(
        allow_null=True, help_text="In a dry run: what the real call would get."
    )


class ProblemSerializer(Shape):
    code = serializers.CharField()
    title = serializers.CharField()
    detail = serializers.CharField()
    status = serializers.IntegerField()
    instance = serializers.CharField()


def _paging(default: int, maximum: int) -> list[OpenApiParameter]:
    size = {"type": "integer", "minimum": 1, "maximum": maximum, "default": default}
    return [
        OpenApiParameter("cursor", str, description="The last answer's `next_cursor`."),
        OpenApiParameter("limit", size, description="How many to return."),
        _DETAILS,
    ]


def _operation(
    name: str, summary: str, successes: dict[Any, Any], *errors: int, **more: Any
) -> Callable[[Handler], Handler]:
    problems = {
        (status, "application/problem+json"): OpenApiResponse(ProblemSerializer, _PROBLEMS[status])
        for status in sorted({400, 401, 403, 429, 500, 503, *errors})
    }
    keys: Any = [{"bearer": []}, {"apiKey": []}]
    return extend_schema(
        operation_id=name,
        summary=summary,
        tags=["Crawls"],
        auth=keys,
        responses=successes | problems,
        **more,
    )


_DETAILS = OpenApiParameter(
    "include", str, enum=["details"], description=INCLUDE_DETAILS.description
)
_KEY = OpenApiParameter(
    "Idempotency-Key",
    {"type": "string", "maxLength": 255},
    OpenApiParameter.HEADER,
    description="A retry with the same key and body returns the same crawl.",
)

start = _operation(
    "start_crawl",
    "Start a crawl",
    {202: CrawlSerializer},
    402,
    413,
    422,
    request=NewCrawlSerializer,
    parameters=[_KEY],
)
listing = _operation(
    "list_crawls",
    "List crawls, newest first",
    {200: CrawlListSerializer},
    parameters=_paging(20, 100),
)
read = _operation(
    "get_crawl",
    "Read a crawl and its results",
    {200: CrawlWithResultsSerializer},
    404,
    parameters=_paging(1000, 10_000),
)
download = _operation(
    "download_crawl",
    "Download all results, one JSON object a line",
    {(200, "application/x-ndjson"): bytes},
    404,
    parameters=[_DETAILS],
)
content = _operation(
    "get_crawl_content",
    "Read one stored page",
    {(200, "text/html"): str, (200, "text/markdown"): str},
    404,
    parameters=[OpenApiParameter("download", bool, description="Send it as a file to save.")],
)
stop = _operation("stop_crawl", "Stop a crawl", {200: CrawlStateSerializer}, 404, request=None)
submit = _operation(
    "submit_crawl",
    "Submit an ended crawl's pages for indexing",
    {200: SubmittedCrawlSerializer, 201: SubmittedCrawlSerializer},
    402,
    404,
    409,
    413,
    422,
    request=SubmitCrawlSerializer,
)
