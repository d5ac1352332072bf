"""Reading what people enter for a site: its address, its eligible paths and its key."""

import re
from collections.abc import Sequence

from django.utils import timezone

from core import urls
from core.errors import Refusal
from sites.models import Site

MAX_ELIGIBLE_PATHS = 100
MAX_HOST_LENGTH = 253
INDEXNOW_KEY = r"[A-Za-z0-9-]{8,128}"
_BETWEEN_ENTRIES = re.compile(r"[\r\n\t]|[,;]\s|[,;\s](?=[\"']?(?:/|https?://))", re.IGNORECASE)


def read_address(text: str, field: str) -> str:
    """A URL in normal form."""
    try:
        url = urls.normalize(urls.with_scheme(text))
    except urls.InvalidUrl as error:
        raise Refusal(f"That is not a web address. {error}", field=field) from None
    if len(host := urls.host_of(url)) > MAX_HOST_LENGTH or "*" in host:
        raise Refusal("That is not a host name. Give one such as shop.example.com.", field=field)
    return url


def entries_in(text: str) -> list[str]:
    """People also put several on a line, with commas, semicolons or spaces between."""
    entries = (urls.trim(entry).strip("\"',;") for entry in _BETWEEN_ENTRIES.split(text))
    return list(filter(None, entries))


def check_eligible_path(entry: str) -> str:
    """Refuse what would mark other pages than it seems to."""
    if "#" in entry or "*" in entry.rstrip("*"):
        message = f"{entry[:100]} cannot be marked: a mark holds no #, and a * only at its end."
        raise Refusal(message, field="marked_paths")
    return re.sub(r"(^|/)\*+$", "/", entry.rstrip("*") + "*" * entry.endswith("*"))


def apply_settings(
    site: Site,
    marked_paths: Sequence[str] | None = None,
    indexnow_key: str | None = None,
    key_location: str | None = None,
) -> list[str]:
    """Return the fields that were set."""
    names = []
    if marked_paths is not None:
        entries = [entry for line in marked_paths for entry in entries_in(line)]
        if len(entries) > MAX_ELIGIBLE_PATHS:
            raise Refusal(
                f"A site has at most {MAX_ELIGIBLE_PATHS} marked paths.", field="marked_paths"
            )
        paths = (_on_site(site, check_eligible_path(entry), "marked_paths") for entry in entries)
        site.marked_paths = "\n".join(sorted({url[url.index("/", 8) :] for url in paths}))
        names.append("marked_paths")
    key = site.indexnow_key if indexnow_key is None else urls.trim(indexnow_key)
    if key_location is None:
        key_location = site.key_location if key else ""
    location = urls.trim(key_location) and _on_site(site, urls.trim(key_location), "key_location")
    if key and not re.fullmatch(INDEXNOW_KEY, key):
        message = "An IndexNow key is 8 to 128 letters, digits or dashes."
        raise Refusal(message, field="indexnow_key")
    if location and not key:
        raise Refusal("Give the key that the file holds too.", field="indexnow_key")
    if (key, location) != (site.indexnow_key, site.key_location):
        site.indexnow_key, site.key_location = key, location
        site.key_file_state = site.key_file_message = ""
        site.next_check_at = timezone.now()
        names += ["indexnow_key", "key_location", "key_file_state", "key_file_message"]
        names.append("next_check_at")
    return names


def _on_site(site: Site, entry: str, field: str) -> str:
    """An entry is a path, or a whole address on the site."""
    first, slash, _ = entry.partition("?")[0].partition("/")
    names_site = first.lower() in (site.host, site.origin.partition("//")[2])
    if names_site or (slash and "." in first[1:]):
        entry = f"{site.origin.partition('//')[0]}//{entry}"
    elif "://" not in entry.partition("?")[0]:
        entry = f"{site.origin}/{entry.removeprefix('/')}"
    url = read_address(entry, field)
    if urls.host_of(url) != site.host:
        raise Refusal(f"{url} is not on {site.host}.", field=field)
    return url
