from django.http import HttpResponseBase
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.api.authentication import KeyedView
from billing import prices
from core.api.operations import Section
from core.api.shapes import Credits, Shape, shown
from submissions.ordering import pricing

operation = Section("Account")


class Prices(Shape):
    url: Credits = shown("The most for a URL whose order names no engines.")
    crawl_page: Credits = shown("For a page that is crawled or scraped.")
    rendered_page: Credits = shown("For one that a browser renders.")


class PricesView(KeyedView):
    @needs(Scope.READ, Scope.SUBMIT, Scope.CRAWL)
    @operation("get_prices", Prices)
    def get(self, request: Request) -> HttpResponseBase:
        """Read the account's prices."""
        own = prices.of_account(account_id := self.principal.account_id)
        return self.answer(
            url=pricing.highest(account_id),
            crawl_page=own.crawl_page_price,
            rendered_page=own.crawl_page_price + own.render_surcharge,
        )
