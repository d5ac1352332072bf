"""Google's reasons for a page's index status, reduced to a fixed few that can be counted."""

from django.db import models


class IndexReason(models.TextChoices):
    INDEXED = "indexed"
    UNKNOWN_TO_GOOGLE = "unknown_to_google", "Unknown to Google"
    DISCOVERED = "discovered", "Discovered, not crawled yet"
    CRAWLED = "crawled", "Crawled, not indexed"
    DUPLICATE = "duplicate", "Duplicate with no canonical"
    OTHER_CANONICAL = "other_canonical", "Google chose another canonical"
    ALTERNATE = "alternate", "Alternate of its canonical"
    NOINDEX = "noindex", "Google saw noindex"
    BLOCKED = "blocked", "Google was blocked by robots.txt"
    REDIRECT = "redirect", "Google was redirected"
    NOT_FOUND = "not_found", "Google got a 404"
    SOFT_404 = "soft_404", "Soft 404"
    SERVER_ERROR = "server_error", "Google got a server error"
    REFUSED = "refused", "Google was refused"
    OTHER = "other", "Another reason"
