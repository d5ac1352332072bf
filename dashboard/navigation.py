"""The sidebar. An entry is marked as current on every page under its address."""

from typing import NamedTuple

from accounts.models import Role


class Entry(NamedTuple):
    label: str
    route: str
    icon: str
    role: str | None = None


SECTIONS: dict[str, list[Entry]] = {
    "": [
        Entry("Overview", "overview", "home"),
    ],
    "Find URLs": [
        # Files, sitemaps and crawls.
        Entry("Imports", "imports", "file"),
    ],
    "Connect": [
        # Sites, keys and webhooks.
        Entry("Webhooks", "webhooks", "webhook"),
    ],
    "Account": [
        Entry("Usage", "usage", "chart"),
        Entry("Administration", "admin:index", "shield", Role.ADMIN),
    ],
}
