from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import own_body
from core import urls
from core.api.responses import success
from core.api.schema import answers
from core.api.views import validated
from core.errors import Refusal
from providers.api import schema
from providers.index_checks import inspections
from sites import index_status

TAGS = ["Index status"]


def pages_in(request: Request, account_id: int) -> list[str]:
    given = validated(schema.PagesSerializer, own_body(request, account_id))
    pages = []
    for number, entry in enumerate(given["urls"]):
        try:
            pages.append(urls.normalize(urls.trim(entry)))
        except urls.InvalidUrl as error:
            raise Refusal(f"urls[{number}] is not a URL. {error}", field="urls") from None
    return pages


class IndexStatusView(KeyedView):
    @needs(Scope.READ)
    @extend_schema(
        operation_id="look_up_index_status",
        summary="Look up what is known of URLs in the index",
        tags=TAGS,
        request=schema.PagesSerializer,
        responses=answers({200: schema.PageStatusesSerializer}, 400, 413, 422),
    )
    def post(self, request: Request) -> HttpResponseBase:
        """Free, and asks no engine. It still answers once the submissions are purged."""
        pages = pages_in(request, self.principal.account_id)
        known = index_status.in_order([(self.principal.account_id, url) for url in pages])
        shown = [{"url": url, **item.as_json()} for url, item in zip(pages, known, strict=True)]
        return success({"pages": shown})


class IndexChecksView(KeyedView):
    @needs(Scope.SITES)
    @extend_schema(
        operation_id="request_index_checks",
        summary="Have URLs inspected now",
        tags=TAGS,
        request=schema.PagesSerializer,
        responses=answers({202: schema.IndexChecksSerializer}, 400, 413, 422),
    )
    def post(self, request: Request) -> HttpResponseBase:
        """Free. It uses your own Search Console quota; what does not fit waits for the reset."""
        pages = pages_in(request, self.principal.account_id)
        return success(inspections.ask(self.principal.account_id, pages)._asdict(), 202)
