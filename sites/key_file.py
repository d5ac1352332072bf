"""The IndexNow key file, by which a site shows that a key may speak for it."""

from dataclasses import dataclass
from enum import Enum, auto

from core.http import outbound
from core.urls import host_of

SECONDS = 4  # A slow site holds one of the provider's slots for this long.
MAX_BYTES = 2**18  # Room for a firewall's or a site's error page.
REDIRECTS = 5
FIREWALL_STATUSES = frozenset({202, 401, 403, 405, 406, 418, 429, 451})


class KeyFileState(Enum):
    PUBLISHED = auto()
    MISSING = auto()
    WRONG = auto()
    UNREACHABLE = auto()  # No search engine could fetch it either.
    SITE_DOWN = auto()
    UNCONFIRMED = auto()  # We cannot tell, but a search engine may.


@dataclass(frozen=True)
class KeyFile:
    state: KeyFileState
    url: str
    message: str  # For the customer: says what to fix.

    @property
    def published(self) -> bool:
        return self.state is KeyFileState.PUBLISHED


def key_file_url(origin: str, key: str, key_location: str = "") -> str:
    return key_location or f"{origin}/{key}.txt"


def folder(file_url: str) -> str:
    return _path(file_url).partition("?")[0].rpartition("/")[0] + "/"


def covers(file_url: str, url: str) -> bool:
    """A key file speaks for its own folder on its own host, over either scheme."""
    return host_of(file_url) == host_of(url) and _path(url).startswith(folder(file_url))


def how_to_publish(url: str, key: str) -> str:
    return f"Publish a text file at {url} that holds only {key}, then submit again."


def check_key_file(
    origin: str, key: str, key_location: str = "", *, seconds: float = SECONDS
) -> KeyFile:
    """Fetch the file now, under the address policy."""
    url = key_file_url(origin, key, key_location)
    state, finding = _fetch(url, key, seconds)
    if state in (KeyFileState.MISSING, KeyFileState.WRONG):
        return KeyFile(state, url, f"The site's key file {finding}. {how_to_publish(url, key)}")
    return KeyFile(state, url, f"The key file {url} {finding}.")


def _fetch(url: str, key: str, seconds: float) -> tuple[KeyFileState, str]:
    try:
        reply = outbound.call("GET", url, seconds=seconds, max_bytes=MAX_BYTES, redirects=REDIRECTS)
    except outbound.ReplyTooLarge:
        return KeyFileState.WRONG, "is missing, or holds something other than the key"
    except (outbound.AddressRefused, outbound.UnknownHost) as error:
        return KeyFileState.UNREACHABLE, f"cannot be fetched: {error}"
    except outbound.CallFailed as error:
        return KeyFileState.SITE_DOWN, f"could not be fetched: {error}"
    # Cloudflare marks its challenge with this header, whatever the status.
    if reply.status in FIREWALL_STATUSES or "cf-mitigated" in reply.headers:
        return KeyFileState.UNCONFIRMED, f"was kept from us by the site (HTTP {reply.status})"
    if reply.status >= 500 or reply.status == 408:
        return KeyFileState.SITE_DOWN, f"could not be fetched: the site said HTTP {reply.status}"
    if reply.status != 200:
        return KeyFileState.MISSING, f"is missing (HTTP {reply.status})"
    if reply.body.decode("utf-8-sig", "replace").strip() != key:
        return KeyFileState.WRONG, "holds something other than the key, or is not UTF-8"
    if host_of(reply.url) != host_of(url):
        return KeyFileState.UNCONFIRMED, f"redirects to another host, {host_of(reply.url)}"
    return KeyFileState.PUBLISHED, "is in place"


def _path(url: str) -> str:
    return url[url.index("/", 8) :]
