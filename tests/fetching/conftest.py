from tests.crawls.conftest import crawler, site

__all__ = ["crawler", "site"]
