from tests.providers.conftest import clock, indexnow, offer, own, point_at, start, website  # noqa: F401
