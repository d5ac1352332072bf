"""Call `on_publish` from the background job that runs when a page is published."""

from crawlme_client import Client, Submitted


def on_publish(url: str, page_id: int, revision: int) -> Submitted:
    # One key for each revision, so a job that runs twice pays once.
    with Client() as client:
        return client.submit([url], max_cost=5, idempotency_key=f"page-{page_id}-{revision}")
