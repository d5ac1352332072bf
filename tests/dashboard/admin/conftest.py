import pytest

from tests.support.accounts import AccountFactory
from tests.support.pages import signed_in


@pytest.fixture
def account(audited):
    return AccountFactory(name="acme", sandbox=True)


@pytest.fixture
def operator(audited):
    return AccountFactory(name="root", role="admin", credits=0)


@pytest.fixture
def staff(operator):
    return signed_in(operator)
