import pytest

from tests.crawls.site import Site


@pytest.fixture
def site():
    with Site() as site:
        yield site
