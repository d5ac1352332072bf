import re
from contextlib import suppress
from typing import Any

from django.http import HttpResponse, StreamingHttpResponse
from django.urls import path, re_path
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import find, find_own, visible
from core.api.body import json_object
from core.api.responses import json_response
from core.errors import Refusal
from crawls import ending, parameters, results, starting, submitting
from crawls.api import cursors, documents, operations
from crawls.api.base import CrawlView, UnknownEndpointView, code_of, limit
from crawls.api.operations import AS_FILE, DETAILS, IDEMPOTENT, SubmitCrawl, SubmittedCrawl, paging
from crawls.errors import InvalidCursor, InvalidParameter, InvalidQuery, InvalidRequest
from crawls.models import Crawl, CrawlSubmission, OutputFormat
from providers import engines
from submissions import feeding

operation = operations.CrawlSection("Crawls")

STORED_PAGE = {(200, "text/html"): str, (200, "text/markdown"): str}
# The second is for generators of clients, which know no NDJSON and would drop the answer.
LINES = {(200, "application/x-ndjson"): bytes, (200, "application/octet-stream"): bytes}
_CRAWLS = Crawl.objects.defer("notes")
_CONTENT_ID = re.compile(r"p_([0-9]{1,9})")


class CrawlListView(CrawlView):
    @needs(Scope.CRAWL)
    @operation(
        "start_crawl", documents.Crawl, 202, 402, 409, body=documents.Crawl, parameters=[IDEMPOTENT]
    )
    def post(self, request: Request) -> HttpResponse:
        """Start a crawl."""
        self.query()
        key = self.idempotency_key()
        crawl = starting.start(
            self.principal.account_id,
            parameters.read(json_object(request)),
            key,
            self.principal.key_id,
        )
        response = json_response(documents.crawl_document(crawl), 202)
        response["Location"] = documents.path_of(crawl)
        return response

    @needs(Scope.READ, Scope.CRAWL)
    @operation("list_crawls", operations.CrawlList, parameters=paging(20, 100))
    def get(self, request: Request) -> HttpResponse:
        """List crawls, newest first."""
        query = self.query("cursor", "limit", "include")
        size, listing = (
            limit(query, 20, 100, InvalidRequest),
            f"account {self.principal.account_id}",
        )
        crawls = visible(self.principal, _CRAWLS).select_related("charge").order_by("-pk")
        if "cursor" in query:
            if (before := cursors.read(listing, query["cursor"])) is None:
                raise InvalidRequest("cursor must be a next_cursor from this list.")
            crawls = crawls.filter(pk__lt=before)
        found = list(crawls[: size + 1])
        body: dict[str, Any] = {
            "crawls": [documents.crawl_document(c, "include" in query) for c in found[:size]]
        }
        if len(found) > size:
            body["next_cursor"] = cursors.write(listing, found[size - 1].pk)
        return json_response(body)


class CrawlDetailView(CrawlView):
    @needs(Scope.READ, Scope.CRAWL)
    @operation("get_crawl", operations.CrawlWithResults, parameters=paging(1000, 10_000))
    def get(self, request: Request, crawl_id: str) -> HttpResponse:
        """Read a crawl and its results."""
        query = self.query("cursor", "limit", "include")
        size, details = limit(query, 1000, 10_000, InvalidQuery), "include" in query
        crawl = find(self.principal, _CRAWLS, public_id=crawl_id)
        after = cursors.read(crawl_id, query["cursor"]) if "cursor" in query else -1
        if after is None or after >= crawl.links_stored:
            raise InvalidCursor("cursor must be a next_cursor from this crawl.")
        found = results.read(crawl, after, size + 1)
        more, found = len(found) > size or not crawl.is_final, found[:size]
        last = found[-1].number if found else max(after, 0)
        return json_response(
            documents.crawl_document(crawl, details)
            | {
                "results": [documents.result_document(crawl, row, details) for row in found],
                "next_cursor": cursors.write(crawl_id, last) if more else None,
            }
        )


class DownloadView(CrawlView):
    @needs(Scope.READ, Scope.CRAWL)
    @operation("download_crawl", LINES, parameters=[DETAILS])
    def get(self, request: Request, crawl_id: str) -> StreamingHttpResponse:
        """Download all results, one JSON object a line."""
        details = "include" in self.query("include")
        return documents.download(find(self.principal, _CRAWLS, public_id=crawl_id), details)


class ContentView(CrawlView):
    @needs(Scope.READ, Scope.CRAWL)
    @operation("get_crawl_content", STORED_PAGE, parameters=[AS_FILE])
    def get(self, request: Request, crawl_id: str, content_id: str) -> HttpResponse:
        """Read one stored page."""
        download = self.query("download").get("download", "false").lower()
        if download not in ("true", "false", "1", "0"):
            raise InvalidQuery("download must be true or false.")
        crawl, match = (
            find(self.principal, _CRAWLS, public_id=crawl_id),
            _CONTENT_ID.fullmatch(content_id),
        )
        return _stored_page(crawl, int(match[1]) if match else -1, download in ("true", "1"))


class StopView(CrawlView):
    @needs(Scope.CRAWL)
    @operation("stop_crawl", documents.CrawlState)
    def post(self, request: Request, crawl_id: str) -> HttpResponse:
        """Stop a crawl."""
        self.query()
        parameters.refuse_unknown(json_object(request, optional=True), [], "body field")
        crawl = find(self.principal, _CRAWLS, public_id=crawl_id)
        return json_response(
            documents.CrawlState.show(ending.stop(crawl.pk, self.principal.account()))
        )


class SubmitView(CrawlView):
    @needs(Scope.SUBMIT)
    @operation("submit_crawl", SubmittedCrawl, 200, 201, 202, 402, 409, body=SubmitCrawl)
    def post(self, request: Request, crawl_id: str) -> HttpResponse:
        """Submit an ended crawl's pages for indexing."""
        self.query()
        body = json_object(request, optional=True)
        known = ["check_pages", "dry_run", "engines", "include_indexed", "max_cost"]
        parameters.refuse_unknown(body, known, "body field")
        dry_run, indexed = _flag(body, "dry_run"), _flag(body, "include_indexed")
        max_cost, named = parameters.max_cost(body.get("max_cost")), _engines(body.get("engines"))
        crawl, key_id = find_own(self.principal, _CRAWLS, public_id=crawl_id), self.principal.key_id
        if _flag(body, "check_pages"):
            submitting.check_ahead(crawl, named, indexed)
        if dry_run:
            outcome = submitting.earlier(crawl) or submitting.offer(crawl, named, indexed)
            made = False
        else:
            outcome, made = submitting.submit(crawl, max_cost, named, indexed, key_id)
        waits = isinstance(outcome, CrawlSubmission) and outcome.waits_for_credits
        if isinstance(outcome, CrawlSubmission):
            count, batch_ids = outcome.planned if waits else outcome.submitted, outcome.batch_ids
            cost = count * outcome.charge.unit_price - feeding.discount(outcome.charge_id)
            summary = vars(outcome)
        else:
            summary = outcome.selection.summary()
            count, batch_ids, cost = len(outcome.urls), [], outcome.cost
        refusal = None
        if isinstance(outcome, submitting.Offer):
            refusal = submitting.foreseen_refusal(crawl, outcome, max_cost, named, key_id)
        document = SubmittedCrawl.of(
            crawl_id=crawl.public_id,
            dry_run=dry_run,
            replayed=isinstance(outcome, CrawlSubmission) and not made,
            urls=count,
            cost=cost,
            left_out=summary["left_out"],
            unchecked=summary["unchecked"],
            stand_ins=summary["stand_ins"],
            examples=summary["examples"],
            batch_ids=batch_ids,
            refusal=refusal and {"code": code_of(refusal), "detail": refusal.message},
            waits_for_credits=waits,
        )
        return json_response(document, 202 if waits and not dry_run else 201 if made else 200)


def _flag(body: dict[str, Any], name: str) -> bool:
    if not isinstance(value := body.get(name, False), bool):
        raise InvalidParameter(name, "must be true or false")
    return value


def _stored_page(crawl: Crawl, number: int, as_file: bool) -> HttpResponse:
    media_type = f"text/{crawl.output_format}; charset=utf-8"
    response = HttpResponse(results.content(crawl, number), content_type=media_type)
    # The page is a stranger's: a browser must not run it, or tell it the address with the key.
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    response["Referrer-Policy"] = "no-referrer"
    if as_file:
        ending = "html" if crawl.output_format == OutputFormat.HTML else "md"
        response["Content-Disposition"] = f'attachment; filename="{crawl}-p_{number}.{ending}"'
    return response


def _engines(given: Any) -> int:
    if given is None:
        return 0
    if (
        isinstance(given, list)
        and len(given) <= engines.MAX_NAMED
        and set(map(type, given)) <= {str}
    ):
        with suppress(Refusal):
            return engines.parse(given)
    known = ", ".join(engines.NAMES)
    raise InvalidParameter(
        "engines", f"must be an array of at most {engines.MAX_NAMED} of: {known}"
    )


urlpatterns = [
    path("v1/crawls", CrawlListView.as_view()),
    path("v1/crawls/<str:crawl_id>", CrawlDetailView.as_view()),
    path("v1/crawls/<str:crawl_id>/download", DownloadView.as_view()),
    path("v1/crawls/<str:crawl_id>/contents/<str:content_id>", ContentView.as_view()),
    path("v1/crawls/<str:crawl_id>/stop", StopView.as_view()),
    path("v1/crawls/<str:crawl_id>/submit", SubmitView.as_view()),
    re_path(r"^v1(?:/|$)", UnknownEndpointView.as_view()),
]
