from tests.support.sitemaps.fixtures import site  # noqa: F401
