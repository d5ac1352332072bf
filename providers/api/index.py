from django.http import HttpResponseBase
from rest_framework.request import Request

from accounts.access.principals import Need, Scope, needs
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import own_body
from core import urls
from core.api.operations import Section
from core.api.shapes import Credits, Shape, given, shown
from core.errors import Refusal
from providers.api import schema
from providers.index_checks import buying, inspections
from sites import index_status

operation = Section("Index status")


class CheckRequest(schema.Pages):
    max_cost: Credits = given("Buy the checks on `offer`, if they cost no more than this.")


class CheckOffer(Shape):
    urls: list[str]
    unit_price: Credits
    cost: Credits


class RequestedChecks(schema.IndexChecks):
    offer: CheckOffer = shown("Those that can be bought, if any.", when=lambda row: row.offer)
    bought: CheckOffer = shown("Those that were bought, if any.", when=lambda row: row.bought)


def normal_forms(entries: list[str]) -> list[str]:
    pages = []
    for number, entry in enumerate(entries):
        try:
            pages.append(urls.normalize(urls.trim(entry)))
        except urls.InvalidUrl as error:
            raise Refusal(f"urls[{number}] is not a URL. {error}", field="urls") from None
    return pages


def pages_in(view: KeyedView) -> tuple[list[str], int | None]:
    """With the most that may be spent on them, if that is given."""
    values = view.given(own_body(view.request, view.principal.account_id))
    view.principal.hosts.require_urls(pages := normal_forms(values["urls"]))
    return pages, values.get("max_cost")


class IndexStatusView(KeyedView):
    @needs(Scope.READ)
    @operation("look_up_index_status", schema.PageStatuses, body=schema.Pages)
    def post(self, request: Request) -> HttpResponseBase:
        """Look up what is known of URLs in the index.

        Free, and asks no engine. It still answers once the submissions are purged.
        """
        pages, _ = pages_in(self)
        known = index_status.in_order([(self.principal.account_id, url) for url in pages])
        found = zip(pages, map(schema.IndexStatus.show, known), strict=True)
        return self.answer(pages=[{"url": url, **status} for url, status in found])


class IndexChecksView(KeyedView):
    @needs(Scope.SITES)
    @operation("request_index_checks", RequestedChecks, 202, 402, body=CheckRequest)
    def post(self, request: Request) -> HttpResponseBase:
        """Have URLs inspected now.

        Free. It uses your own Search Console quota; what does not fit waits for the reset.
        For other pages a provider's check may be on `offer`. Call again with `max_cost` to buy.
        """
        (pages, max_cost), principal = pages_in(self), self.principal
        if max_cost is not None:
            Need((Scope.SUBMIT,)).check(principal)
        queued, others = inspections.ask(principal.account_id, pages)
        if max_cost is None:
            found = buying.offer(principal.account_id, others)
        else:
            found = buying.buy(principal.account_id, others, max_cost, principal.key_id)
        sale: dict[str, buying.Offer | None] = {"offer": None, "bought": None}
        if found.urls:
            sale["offer" if max_cost is None else "bought"] = found
        return self.answer(queued=queued, not_connected=others, **sale)
