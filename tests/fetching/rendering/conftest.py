import pytest

from core.http.outbound import tls_context
from fetching.rendering import program
from tests.fetching.rendering.sites import SecureSite
from tests.support.certificates import self_signed


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """It is its own authority, which this process then trusts."""
    chain, key = self_signed(tmp_path_factory.mktemp("tls"), "DNS:*.example.com")
    tls_context().load_verify_locations(chain)
    return chain, key


@pytest.fixture
def site(certificate):
    with SecureSite(certificate) as site:
        yield site


@pytest.fixture
def no_browser(monkeypatch):
    monkeypatch.setattr(program, "NAMES", ("no-such-browser",))


@pytest.fixture(params=["chromium-headless-shell", "chromium"])
def each_browser(request, monkeypatch):
    monkeypatch.setattr(program, "NAMES", (request.param,))
