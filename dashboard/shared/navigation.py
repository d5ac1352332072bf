"""The sidebar. An entry shows to those whom its page lets in, and is current on all below it."""

from collections.abc import Callable
from typing import NamedTuple

from accounts.models import Account, Role
from billing import sale


class Entry(NamedTuple):
    label: str
    route: str
    icon: str
    role: str | None = None
    suits: Callable[[Account], bool] | None = None


SECTIONS: dict[str, list[Entry]] = {
    "": [
        Entry("Sites", "sites", "globe"),
        Entry("Clients' sites", "client-sites", "chart"),
        Entry("Overview", "overview", "home"),
        Entry("Submit URLs", "submit", "send"),
        Entry("Batches", "batches", "layers"),
        Entry("Submissions", "submissions", "list"),
        Entry("Backlinks", "backlinks", "link"),
        Entry("Customers", "customers", "users"),
    ],
    "Find URLs": [
        # Files, sitemaps and crawls.
        Entry("Imports", "imports", "file"),
        Entry("Watches", "watches", "eye"),
        Entry("Crawls", "crawls", "crawl"),
    ],
    "Connect": [
        # Keys and webhooks.
        Entry("Webhooks", "webhooks", "webhook"),
        Entry("API Access", "api-access", "key"),
        Entry("API reference", "reference", "book"),
    ],
    "Account": [
        Entry("Buy credits", "buy-credits", "plus", suits=sale.is_open_to),
        Entry("Transactions", "transactions", "coins"),
        Entry("Usage", "usage", "chart"),
        Entry("Free allowance", "free-allowance", "check"),
        Entry("Team", "team", "users"),
        Entry("Settings", "settings", "settings"),
        Entry("Administration", "admin:index", "shield", Role.ADMIN),
    ],
}
