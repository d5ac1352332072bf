from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from core.api.body import json_object
from core.api.responses import json_response
from core.api.shapes import Credits, Shape, given, shown
from core.urls import MAX_LENGTH
from crawls import parameters, scraping
from crawls.api.base import CrawlView
from crawls.api.operations import IDEMPOTENT, CrawlSection
from crawls.models import OutputFormat
from fetching.rendering.modes import Render

operation = CrawlSection("Crawls")


class NewScrape(Shape):
    """`parameters.read_scrape` checks what is given, as it does for a crawl."""

    url: str = given("The page to open.", max=MAX_LENGTH, required=True)
    output_format: OutputFormat = given("How to return it. The default is `markdown`.")
    render: Render = given("Whether a browser renders it. With `auto`, the default, if need be.")
    main_content: bool = given("Only the page's main part, without navigation.", default=False)
    max_cost: Credits = given("Refuse, rather than charge more than this.")


class Scrape(Shape):
    url: str = shown(source="page.entry.url")
    content_status: str = shown(
        choices=["fetched", "failed"], source=lambda it: "fetched" if it.page.content else "failed"
    )
    content: str | None = shown("Null if it failed.", ready=True)
    cost: Credits = shown("Credits spent.")
    http_status: int | None = shown("After redirects.", source="page.http_status")
    final_url: str = shown("Where its redirects lead.", source="page.final_url")
    content_type: str | None = shown("Its media type.", source="page.media_type")
    title: str | None = shown("The page's title.", source="page.title")
    canonical: str | None = shown("The canonical URL that it declares.", source="page.canonical")
    noindex: bool = shown("By meta tag or header.", source="page.noindex")
    rendered: bool = shown("Read after its scripts ran.", source="page.rendered")
    problem: str | None = shown("Why it has no content, or only some.", source="page.problem")
    replayed: bool = shown("An earlier call with this key paid `cost`, and this one nothing.")


class ScrapeView(CrawlView):
    @needs(Scope.CRAWL)
    @operation("scrape_page", Scrape, 200, 402, 409, body=NewScrape, parameters=[IDEMPOTENT])
    def post(self, request: Request) -> HttpResponse:
        """Open one page, and return it at once."""
        self.query()
        key, asked = self.idempotency_key(), parameters.read_scrape(json_object(request))
        return json_response(Scrape.show(scraping.scrape(self.principal, asked, key)))


urlpatterns = [path("v1/scrape", ScrapeView.as_view())]
