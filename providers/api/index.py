from django.http import HttpResponseBase
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import own_body
from core import urls
from core.api.operations import Section
from core.errors import Refusal
from providers.api import schema
from providers.index_checks import inspections
from sites import index_status

operation = Section("Index status")


def pages_in(view: KeyedView) -> list[str]:
    entries = view.given(own_body(view.request, view.principal.account_id))["urls"]
    pages = []
    for number, entry in enumerate(entries):
        try:
            pages.append(urls.normalize(urls.trim(entry)))
        except urls.InvalidUrl as error:
            raise Refusal(f"urls[{number}] is not a URL. {error}", field="urls") from None
    view.principal.hosts.require_urls(pages)
    return pages


class IndexStatusView(KeyedView):
    @needs(Scope.READ)
    @operation("look_up_index_status", schema.PageStatuses, body=schema.Pages)
    def post(self, request: Request) -> HttpResponseBase:
        """Look up what is known of URLs in the index.

        Free, and asks no engine. It still answers once the submissions are purged.
        """
        pages = pages_in(self)
        known = index_status.in_order([(self.principal.account_id, url) for url in pages])
        found = zip(pages, map(schema.IndexStatus.show, known), strict=True)
        return self.answer(pages=[{"url": url, **status} for url, status in found])


class IndexChecksView(KeyedView):
    @needs(Scope.SITES)
    @operation("request_index_checks", schema.IndexChecks, 202, body=schema.Pages)
    def post(self, request: Request) -> HttpResponseBase:
        """Have URLs inspected now.

        Free. It uses your own Search Console quota; what does not fit waits for the reset.
        """
        pages = pages_in(self)
        return self.answer(inspections.ask(self.principal.account_id, pages))
