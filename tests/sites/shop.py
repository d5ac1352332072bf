"""A site whose pages are written straight into the inventory."""

from django.utils import timezone

from providers.connections import sites
from sites import inventory, recording
from sites.looks import Look, Outcome
from sites.models import Source

CRAWLED = "crawled", "Crawled - currently not indexed"
DISCOVERED = "discovered", "Discovered - currently not indexed"
NOINDEX = {"noindex_for": frozenset(["google", "bing"])}


class Shop:
    def __init__(self, account, host="shop.example.com"):
        self.account_id, self.site = account.pk, sites.add(account.pk, host)
        self.path = f"/sites/{self.site.pk}"

    def urls(self, name, numbers):
        numbers = range(numbers) if isinstance(numbers, int) else numbers
        return [f"{self.site.origin}/{name}/{number}" for number in numbers]

    def look(self, urls, outcome=Outcome.PAGE, http_status=200, **facts):
        looks = [Look(url, outcome, http_status, **facts) for url in urls]
        recording.looked(self.account_id, looks, Source.LINK)

    def lists(self, urls):
        recording.listed(self.account_id, dict.fromkeys(urls))

    def google_has(self, urls):
        self.google_says(urls, ("indexed", "Submitted and indexed"), "indexed")

    def google_says(self, urls, reason, status="not_indexed"):
        def change(page):
            page.coverage, page.reason = reason
            page.status, page.evidence, page.checked_at = status, "inspection", timezone.now()

        inventory.edit(self.account_id, urls, change, met=Source.SUBMISSION)
