"""The hosts that a named key is kept to. Each one covers its subdomains, as a crawl's does."""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache

from core import urls
from core.errors import Forbidden, Refusal

_NAME = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\]")


class HostNotAllowed(Forbidden):
    code = "HOST_NOT_ALLOWED"


class Hosts(frozenset[str]):
    """With none, there is no limit. They are stored as text, with a space between each two."""

    @staticmethod
    @lru_cache(maxsize=1024)
    def stored(text: str) -> "Hosts":
        return Hosts(text.split())

    @staticmethod
    def of(normal_urls: Iterable[str]) -> "Hosts":
        return Hosts(map(urls.host_of, set(map(urls.origin_of, normal_urls))))

    @staticmethod
    def typed(entries: Iterable[str]) -> "Hosts":
        return Hosts(map(_host_in, entries))

    @property
    def text(self) -> str:
        return " ".join(sorted(self))

    def covers(self, host: str) -> bool:
        return not self or host in self or not self.isdisjoint(urls.with_parents(host))

    def covers_url(self, url: str) -> bool:
        return not self or self.covers(urls.host_of(url))

    def require(self, hosts: Iterable[str]) -> None:
        if self and (outside := sorted(host for host in set(hosts) if not self.covers(host))):
            more = f" and {len(outside) - 1:,} more" * (len(outside) > 1)
            raise HostNotAllowed(
                f"This key is not for {outside[0]}{more}, so nothing was done.", hosts=outside
            )

    def require_urls(self, normal_urls: Iterable[str]) -> None:
        if self:
            self.require(Hosts.of(normal_urls))

    @cached_property
    def url_pattern(self) -> str:
        """A regular expression, for Python or either store: a URL in normal form on one of them."""
        return rf"^https?://(?:[^/]*\.)?{self._any}[:/]"

    @cached_property
    def list_pattern(self) -> str:
        """Likewise: one host or more, as stored text, of which each is covered."""
        one = rf"(?:[^ ]*\.)?{self._any}"
        return f"^{one}(?: {one})*$"

    @property
    def _any(self) -> str:
        # One that another covers would match twice, and a failing match would try every mixture.
        widest = (host for host in sorted(self) if self.isdisjoint(urls.with_parents(host)[1:]))
        return f"(?:{'|'.join(map(re.escape, widest))})"


EVERY_HOST = Hosts()


def _host_in(entry: str) -> str:
    try:
        url = urls.normalize(urls.with_scheme(urls.trim(entry).removeprefix("*.")))
    except urls.InvalidUrl:
        url = ""
    if not url or not _NAME.fullmatch(host := urls.host_of(url)):
        raise Refusal(f"{entry[:100]!r} is not a host like example.com.", field="hosts")
    if url != f"{urls.origin_of(url)}/":
        raise Refusal(f"This covers whole hosts, so write {host} without a path.", field="hosts")
    while host.startswith("www.") and host.count(".") > 1:
        host = host.removeprefix("www.")
    return host
