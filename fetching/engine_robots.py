"""The names that each search engine's robot answers to, and the directives addressed to them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

# In robots.txt, an engine obeys the group of the first of its names that has one.
NAMES = {
    "google": ("googlebot",),
    "bing": ("bingbot", "msnbot"),
    "yandex": ("yandexbot", "yandex"),
    "naver": ("yeti",),
    "seznam": ("seznambot",),
    "yep": ("yepbot", "ahrefsbot"),
    "baidu": ("baiduspider",),
}
ADDRESSEES = {name: frozenset([engine]) for engine, names in NAMES.items() for name in names} | {
    "robots": frozenset(NAMES)
}
# What "noindex" means where no engine is named.
MAIN_ENGINES = frozenset(["google", "bing"])

_VALUED = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")
_WEEKDAY = re.compile(r"(unavailable_after\s*:\s*)[a-z]+,")


def shut_out(values: Iterable[tuple[str, str]]) -> frozenset[str]:
    """The engines that may not index a page, by the name and content of each robots meta tag.

    An X-Robots-Tag header counts as a tag named `robots`.
    """
    engines: frozenset[str] = frozenset()
    for name, value in values:
        for addressed, directive, argument in _directives(name, value):
            if directive == "unavailable_after":
                if _has_passed(argument):  # Only Google documents it.
                    engines |= addressed & {"google"}
            elif {"noindex", "none"} & set(directive.replace(";", " ").split()):
                engines |= addressed
    return engines


def not_following(values: Iterable[tuple[str, str]]) -> frozenset[str]:
    """The engines that are told to follow none of a page's links, by the same tags."""
    return frozenset(
        engine
        for name, value in values
        for addressed, directive, _ in _directives(name, value)
        if {"nofollow", "none"} & set(directive.replace(";", " ").split())
        for engine in addressed
    )


def _directives(name: str, value: str) -> Iterator[tuple[frozenset[str], str, str]]:
    addressed = ADDRESSEES.get(name, frozenset())
    for part in _WEEKDAY.sub(r"\1", value.lower()).split(","):
        first, colon, rest = map(str.strip, part.partition(":"))
        if colon and first not in _VALUED:
            addressed = ADDRESSEES.get(first, frozenset())
            first, _, rest = map(str.strip, rest.partition(":"))
        yield addressed, first, rest


def _has_passed(date: str) -> bool:
    for read in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = read(date.upper())
            return moment.replace(tzinfo=moment.tzinfo or UTC) < datetime.now(UTC)
    return False
