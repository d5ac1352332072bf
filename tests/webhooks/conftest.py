import pytest

from tests.support.webhooks import Receiver


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
