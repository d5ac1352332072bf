"""Reading sitemaps out of a tenant's free allowance."""

from collections.abc import Generator
from contextlib import closing

from accounts.free_allowance import fetches
from fetching.sitemaps import reader
from fetching.sitemaps.reader import Document, Recall, Walk


def read(
    account_id: int, walk: Walk, recall: Recall | None = None
) -> Generator[Document | None, None, None]:
    """As `reader.read`. Raises `FetchesUsedUp` if there are sitemaps left, and no fetches."""
    if not walk.waiting:
        return
    with closing(fetches.Tab(account_id)) as tab, closing(reader.read(walk, recall)) as documents:
        tab.require()
        for document in documents:
            if document:
                tab.require()
            try:
                yield document
            finally:
                if document:
                    entries = document.pages + len(document.children)
                    tab.count(1 + fetches.for_reading(document.download.size, entries))
