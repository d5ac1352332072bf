import pytest

from tests.sitemaps.site import Site
from tests.support.accounts import AccountFactory


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def account(audited):
    return AccountFactory(sandbox=True)
