from collections.abc import Iterator
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone

from accounts.access.principals import Scope
from accounts.access.visibility import find, find_own, visible
from billing import prices
from core import exports
from core.api import listings
from crawls import credits, ending, looks, parameters, results, starting, submitting
from crawls.api import documents
from crawls.models import Crawl, CrawlSubmission, Plan, Status
from crawls.results import Result, Which
from crawls.selection import REASONS
from dashboard.crawls.forms import CrawlForm, SubmitForm
from dashboard.shared.access import (
    PageRequest,
    action,
    form_page,
    page,
    refusals_to,
)
from dashboard.shared.forms import offer_engines
from dashboard.shared.paging import PAGE_SIZE, paginate

HOLDERS_SHOWN = 5
HOLDERS_EXPORTED = 100
_CRAWLS = Crawl.objects.select_related("account", "charge").defer("notes")


@page(Scope.READ)
def crawls(request: PageRequest) -> HttpResponse:
    rows = paginate(request, visible(request.principal, _CRAWLS))
    context = {"rows": rows, "live": not all(crawl.is_final for crawl in rows)}
    return render(request, "dashboard/crawls/list.html", context)


@form_page(Scope.CRAWL)
def start(request: PageRequest) -> HttpResponse:
    form = CrawlForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with refusals_to(form):
            given = dict(form.cleaned_data)
            token = given.pop("token")
            # A double click starts one crawl; the same form with other values, another.
            key = token and f"{token} {given!r}"
            crawl = starting.start(request.account.pk, parameters.read(given), key)
            return redirect("crawl", crawl.pk)
    settings = prices.of_account(request.account.pk)
    price = settings.crawl_page_price
    context = {"form": form, "price": price, "rendered_price": price + settings.render_surcharge}
    return render(request, "dashboard/crawls/start.html", context)


@page(Scope.READ)
def detail(request: PageRequest, crawl_id: int) -> HttpResponse:
    crawl = find(request.principal, _CRAWLS, pk=crawl_id)
    broken = request.GET.get("show") == "broken"
    after = request.GET.get("after", "")
    first = int(after) if after.isascii() and after.isdigit() and len(after) < 10 else -1
    rows = results.read(
        crawl, first, PAGE_SIZE + 1, Which.BROKEN_LINKS if broken else Which.RESULTS
    )
    shown = rows[:PAGE_SIZE]
    holders = results.holders(crawl, {row.number for row in shown if broken}, HOLDERS_SHOWN)
    context = {
        "crawl": crawl,
        "own": crawl.account_id == request.account.pk,
        "loaded": crawl.pages_fetched - crawl.pages_failed,
        "pages_in_sight": crawl.pages_fetched + crawl.pages_waiting,
        "limits": {
            "items_found": f"Of at most {crawl.max_items:,}",
            "pages_fetched": f"Of at most {crawl.max_pages:,}",
            "cost": f"{crawl.pages_rendered:,} of {crawl.pages_billed:,} billed pages rendered"
            if crawl.pages_rendered
            else "",
        },
        "cut_by_depth": crawl.is_final and results.deepest(crawl) >= crawl.depth,
        "resting": not crawl.lease and crawl.due_at and crawl.due_at > timezone.now(),
        "waits_for_credits": crawl.status == Status.RUNNING and credits.WAIT in crawl.notes,
        "stoppable": crawl.status == Status.RUNNING,
        "submission": submitting.earlier(crawl),
        "not_submitted": crawl.notes.get(credits.NOT_SUBMITTED),
        "broken": broken,
        "rows": [(row, _finding(crawl, row), holders.get(row.number)) for row in shown],
        "is_first_page": first < 0,
        "next_after": shown[-1].number if len(rows) > PAGE_SIZE else None,
    }
    return render(request, "dashboard/crawls/detail.html", context)


def _finding(crawl: Crawl, result: Result) -> tuple[str, str]:
    """A badge's text and tone."""
    if result.is_broken:
        return f"Broken ({result.http_status})" if result.http_status else "Broken", "bad"
    if result.is_disallowed:
        return "Disallowed", "warn"
    if result.is_unrendered:
        return "Not rendered", "warn"
    if not result.was_opened:
        waits = result.plan == Plan.OPEN and not crawl.is_final
        return "Waiting" if waits else "File" if result.plan == Plan.FILE else "Not opened", ""
    reason = looks.cause_of(result)
    if not reason and result.plan == Plan.FILE:
        return "File", "good"
    return (reason, "warn") if reason else ("Rendered" if result.rendered else "Loaded", "good")


@action(Scope.CRAWL)
def stop(request: PageRequest, crawl_id: int) -> HttpResponse:
    ending.stop(find(request.principal, _CRAWLS, pk=crawl_id).pk, request.actor)
    return redirect("crawl", crawl_id)


@form_page(Scope.SUBMIT)
def submit(request: PageRequest, crawl_id: int) -> HttpResponse:
    crawl = find_own(request.principal, _CRAWLS, pk=crawl_id)
    form, indexed = SubmitForm(request.POST or None), "include_indexed" in request.GET
    if "check" in request.POST:
        submitting.check_ahead(crawl, include_indexed=indexed)
        return redirect(request.get_full_path())
    if form.is_valid():
        with refusals_to(form):
            outcome, made = submitting.submit(crawl, **form.cleaned_data, include_indexed=indexed)
            if made and isinstance(outcome, CrawlSubmission) and not outcome.waits_for_credits:
                messages.success(request, "The pages are on their way.")
    if submitting.earlier(crawl):
        return redirect("crawl", crawl_id)
    # Engines that were ticked can cost more than was first shown.
    offer = submitting.offer(crawl, getattr(form, "cleaned_data", {}).get("engines") or 0, indexed)
    selection = offer.selection
    refusal = submitting.foreseen_refusal(crawl, offer)
    offer_engines(form, crawl.account_id)
    context = {
        "crawl": crawl,
        "offer": offer,
        "form": form,
        "refusal": refusal and refusal.message,
        "sample": offer.urls[:20],
        "left_out": {REASONS[name]: n for name, n in selection.left_out.items() if n},
        "selection": selection,
        "examples": sorted((REASONS[example.reason], example) for example in selection.examples),
        "include_indexed": indexed,
    }
    return render(request, "dashboard/crawls/submit.html", context)


@page(Scope.READ)
def export(request: PageRequest, crawl_id: int) -> StreamingHttpResponse:
    crawl = find(request.principal, _CRAWLS, pk=crawl_id)
    if request.GET.get("format") == "ndjson":
        return documents.download(crawl, details=True)
    if request.GET.get("show") == "broken":
        columns = ["url", "http_status", "problem", "pages_linking", "linked_from"]
        return exports.download(f"{crawl}-broken", "csv", columns, _broken_links(crawl))
    return listings.download(documents.ResultInFull, str(crawl), "csv", results.chunks(crawl))


def _broken_links(crawl: Crawl) -> Iterator[list[dict[str, Any]]]:
    """One row for each broken URL and page that holds it."""
    numbers = {row.number for chunk in results.chunks(crawl, Which.BROKEN_LINKS) for row in chunk}
    holders = results.holders(crawl, numbers, HOLDERS_EXPORTED)
    for chunk in results.chunks(crawl, Which.BROKEN_LINKS):
        yield [
            row._asdict() | {"pages_linking": holders[row.number].total, "linked_from": holder}
            for row in chunk
            if row.number in holders
            for holder in holders[row.number].first or [row.linked_from or ""]
        ]


@page(Scope.READ)
def content(request: PageRequest, crawl_id: int, number: int) -> HttpResponse:
    source = results.content(find(request.principal, _CRAWLS, pk=crawl_id), number)
    return HttpResponse(source, content_type="text/plain; charset=utf-8")


ONE = "crawls/<id:crawl_id>"
urlpatterns = [
    path("crawls", crawls, name="crawls"),
    path("crawls/new", start, name="crawl-start"),
    path(ONE, detail, name="crawl"),
    path(f"{ONE}/stop", stop, name="crawl-stop"),
    path(f"{ONE}/submit", submit, name="crawl-submit"),
    path(f"{ONE}/export", export, name="crawl-export"),
    path(f"{ONE}/pages/<id:number>", content, name="crawl-content"),
]
