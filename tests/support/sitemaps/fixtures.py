import pytest

from tests.support.accounts import AccountFactory
from tests.support.sitemaps.site import Site


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def account(audited):
    return AccountFactory(sandbox=True)
