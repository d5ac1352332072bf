import pytest

from fetching import throttle
from tests.crawls.client import Crawler
from tests.crawls.site import Site


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def crawler(api, site, monkeypatch):
    monkeypatch.setattr(throttle, "FIRST_COOLDOWN_SECONDS", 0.01)
    return Crawler(api, site)
