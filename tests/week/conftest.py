"""The setting of docs/agency-week.md."""

import pytest

from core.options import set_option
from providers.connections.setup import add_provider
from tests.imports.support import zipped
from tests.support.accounts import AccountFactory
from tests.support.providers.indexnow import CustomerSite, IndexNowEngine
from tests.support.stand_in import Answer
from tests.support.webhooks import Receiver

SHARES = [1715, 1714, 1714, 1715, 1714, 1714, 1714]


class ClientSite(CustomerSite):
    def __init__(self):
        super().__init__()
        self.catalogue = self.urls(12_000)
        self.articles = self.urls(40, folder="/blog/")
        self.sitemap = f"{self.origin()}/sitemap.xml"
        entries = "".join(f"<url><loc>{url}</loc></url>" for url in self.catalogue)
        self.pages["/sitemap.xml"] = Answer(200, f"<urlset>{entries}</urlset>")

    @property
    def export(self):
        """As Search Console saves it. Ten of its pages are in the sitemap's last share too."""
        rows = "".join(f"{url},2027-01-02\n" for url in self.articles + self.catalogue[-10:])
        return zipped(
            {"Chart.csv": "Date,Pages\n2027-01-02,50\n", "Table.csv": f"URL,Seen\n{rows}"}
        )


@pytest.fixture
def agency(audited):
    set_option("url_price", "0.07")
    set_option("rate_limit_per_minute", 100_000)
    return AccountFactory(name="Northlight SEO", role="reseller", credits=5000)


@pytest.fixture
def engine(audited):
    with IndexNowEngine() as stand_in:
        add_provider(stand_in.kind, stand_in.config)
        yield stand_in
    assert stand_in.breaches == []


@pytest.fixture
def site():
    with ClientSite() as stand_in:
        yield stand_in


@pytest.fixture
def receiver():
    with Receiver() as stand_in:
        yield stand_in
