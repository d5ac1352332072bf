import pytest

from tests.support.accounts import AccountFactory


@pytest.fixture
def account(audited):
    return AccountFactory(sandbox=True)
