from tests.providers.conftest import clock, indexnow, offer, own, point_at, start, website  # noqa: F401
from tests.support.sitemaps.fixtures import site  # noqa: F401
