"""How a URL is spelt for a provider, and how it is known again in a reply."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any
from urllib.parse import quote, unquote

from core.urls import origin_of, trim
from providers.adapters.http import our_spelling

_LEFT_BY_BROWSERS = re.compile(r"[\[\]|^{}`\\]")
_ENTITY = re.compile(r"&(?:amp|#0?3([89]));")


def rfc3986(url: str) -> str:
    """Our normal form is a browser's, which leaves brackets and bars as they are."""
    if not _LEFT_BY_BROWSERS.search(url):
        return url
    origin = origin_of(url)
    return origin + _LEFT_BY_BROWSERS.sub(lambda found: quote(found[0]), url[len(origin) :])


def decoded(url: Any) -> str:
    """The same for spellings that differ only in what is escaped, for a URL or for HTML."""
    text = _ENTITY.sub(lambda found: "'" if found[1] == "9" else "&", trim(str(url)))
    return unquote(our_spelling(text), errors="surrogateescape")


def _letters(url: Any) -> str:
    return re.sub(r"\W", "", decoded(url).partition("://")[2]).casefold()


def echoes(
    listed: Iterable[Any], urls: Collection[str], *, loosely: bool = False
) -> dict[str, int]:
    """Where in a provider's list each of our URLs is, for those that it holds.

    An entry stands for one URL, the closest. Match `loosely`, whatever the scheme, case and
    punctuation, only a list whose every entry is known to be one of the `urls`.
    """
    forms: list[Callable[[Any], str]] = [our_spelling, decoded, *([_letters] if loosely else [])]
    entries, found = dict(enumerate(listed)), dict[str, int]()
    for form in forms:
        places: dict[str, list[int]] = {}
        for place, entry in entries.items():
            places.setdefault(form(entry), []).append(place)
        for url in urls if places else ():
            if url not in found and (free := places.get(form(url))):
                found[url] = free.pop()
                del entries[found[url]]
    return found
