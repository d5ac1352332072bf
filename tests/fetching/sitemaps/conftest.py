from tests.support.sitemaps.fixtures import account, site  # noqa: F401
