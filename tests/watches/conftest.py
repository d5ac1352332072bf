# ruff: noqa: F811 - fixtures are imported, and then asked for
import pytest

from core.options import set_option
from providers.connections import credentials
from tests.providers.conftest import clock, indexnow, offer, point_at, start  # noqa: F401
from tests.support.accounts import AccountFactory, Api
from tests.support.providers.google import GoogleApis
from tests.support.shop import Days, Shop
from tests.support.sitemaps.fixtures import account  # noqa: F401
from tests.support.sitemaps.site import Site
from tests.watches.support import Monitored, Watched


@pytest.fixture
def site():
    with Site() as site:
        site.has_pages = True
        yield site


@pytest.fixture
def watch(api, site):
    set_option("rate_limit_per_minute", 10**6)
    set_option("duplicate_window_seconds", 0)
    return lambda *path, **settings: Watched(api, site, *path, **settings)


@pytest.fixture
def owner(audited):
    """With real credits, and so with the whole free allowance."""
    set_option("rate_limit_per_minute", 10**6)
    return Api(AccountFactory(credits=100_000_00))


@pytest.fixture
def shop(start, owner):
    return start(Shop(key=owner.account.indexnow_key))


@pytest.fixture
def days(clock, shop):
    return Days(clock, shop)


@pytest.fixture
def google(point_at, owner):
    """The owner's Search Console. It can inspect, but takes no page that is not a job's."""
    google = point_at(GoogleApis("sc-domain:example.com"))
    credentials.connect(owner.account, google.kind, google.secret)
    return google


@pytest.fixture
def monitor(owner, shop, days):
    return lambda **autopilot: Monitored(owner, shop, days, **autopilot)
