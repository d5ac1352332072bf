"""A client for CrawlMe. Start with `Client`."""

from crawlme_client.client import Client
from crawlme_client.errors import (
    CrawlMeError,
    InvalidWebhook,
    Refused,
    StillRunning,
    TooExpensive,
    Unconfirmed,
)
from crawlme_client.results import Progress, Submitted
from crawlme_client.transport import VERSION as __version__
from crawlme_client.webhooks import verify_webhook

__all__ = [
    "Client",
    "CrawlMeError",
    "InvalidWebhook",
    "Progress",
    "Refused",
    "StillRunning",
    "Submitted",
    "TooExpensive",
    "Unconfirmed",
    "__version__",
    "verify_webhook",
]
