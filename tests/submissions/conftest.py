import pytest

from providers.connections.setup import add_provider
from tests.support.providers.indexnow import CustomerSite, IndexNowEngine


@pytest.fixture
def engine(audited):
    with IndexNowEngine() as engine:
        engine.provider = add_provider("indexnow", engine.config)
        yield engine
        assert engine.breaches == []


@pytest.fixture
def site(account):
    with CustomerSite(account.indexnow_key) as site:
        yield site
