"""What a crawl is asked to do, checked."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from core import urls
from core.errors import Refusal
from core.http import addresses
from core.money import parse_credits
from crawls.errors import InvalidParameter, InvalidStartUrl, UnknownParameter
from crawls.models import OutputFormat
from fetching.rendering.modes import Render

LIMIT = 100_000
DEFAULT_LIMIT = 10
MAX_PATTERNS = 100
MAX_WAYS = 10
DISCOVERY = ("links", "sitemap")

_UNSTORABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")
_IP_ADDRESS = re.compile(r"\[.*|[0-9.]+")
_LOCAL_NAME = re.compile(r"[^.]+|.*\.(?:localhost|local|internal|home\.arpa)")


@dataclass(frozen=True)
class Parameters:
    url: str
    depth: int
    max_items: int
    max_pages: int
    include_patterns: list[str]
    exclude_patterns: list[str]
    follow_patterns: list[str]
    output_format: str
    discovery: list[str]
    render: str
    main_content: bool
    include_start: bool
    max_cost: int | None = None


@dataclass(frozen=True)
class ScrapeParameters:
    url: str
    output_format: str
    render: str
    main_content: bool
    max_cost: int | None = None


def read_scrape(given: Mapping[str, Any]) -> ScrapeParameters:
    """They mean what a crawl's do, but a page is always returned."""
    refuse_unknown(given, [field.name for field in fields(ScrapeParameters)], "body field")
    if given.get("output_format") is None:
        given = {**given, "output_format": OutputFormat.MARKDOWN.value}
    crawl = read(given)
    return ScrapeParameters(
        crawl.url, crawl.output_format, crawl.render, crawl.main_content, crawl.max_cost
    )


def read(given: Mapping[str, Any]) -> Parameters:
    """A null counts as left out."""
    refuse_unknown(given, [field.name for field in fields(Parameters)], "body field")
    given = {name: value for name, value in given.items() if value is not None}
    if not isinstance(given.get("url"), str) or not urls.trim(given["url"]):
        raise InvalidParameter("url", "is required, as a string")
    if "output_format" in given and given["output_format"] not in OutputFormat.values:
        raise InvalidParameter("output_format", 'must be "html" or "markdown", or left out')
    if given.setdefault("render", Render.AUTO.value) not in Render.values:
        raise InvalidParameter("render", 'must be "auto", "always" or "never"')
    if _flag(given, "main_content") and "output_format" not in given:
        raise InvalidParameter("main_content", "needs an output_format, or no page is stored")
    parameters = Parameters(
        url=urls.trim(given["url"]),
        depth=_count(given, "depth", LIMIT),
        max_items=_count(given, "max_items", DEFAULT_LIMIT),
        max_pages=_count(given, "max_pages", DEFAULT_LIMIT),
        include_patterns=_patterns(given, "include_patterns"),
        exclude_patterns=_patterns(given, "exclude_patterns"),
        follow_patterns=_patterns(given, "follow_patterns"),
        output_format=given.get("output_format", ""),
        discovery=_discovery(given.get("discovery", ["links"])),
        render=given["render"],
        main_content=_flag(given, "main_content"),
        include_start=_flag(given, "include_start"),
        max_cost=max_cost(given.get("max_cost")),
    )
    start_url(parameters.url)
    return parameters


def refuse_unknown(given: Collection[str], known: Collection[str], noun: str) -> None:
    for name in given:
        if name not in known:
            takes = ", ".join(known) or "none"
            raise UnknownParameter(f"There is no {noun} {name[:100]!r} here. It takes: {takes}.")


def start_url(text: str) -> str:
    """The normal form. Whether the name leads to a public address is checked apart."""
    if len(text) > urls.MAX_LENGTH:
        raise InvalidStartUrl(f"It is longer than {urls.MAX_LENGTH:,} characters.")
    try:
        url = urls.normalize(text)
    except urls.InvalidUrl as error:
        raise InvalidStartUrl(str(error)) from None
    host = urls.host_of(url).removesuffix(".")
    if _IP_ADDRESS.fullmatch(host):
        raise InvalidStartUrl("Its host is an IP address; use the site's name.")
    if _LOCAL_NAME.fullmatch(host) and not addresses.pinned_address(host):
        raise InvalidStartUrl("Its host is a name on a private network.")
    return url


def max_cost(given: Any) -> int | None:
    if given is None:
        return None
    if type(given) in (int, float) and given >= 0:
        with suppress(Refusal):
            return parse_credits(given)
    raise InvalidParameter("max_cost", "must be an amount of credits, such as 250 or 12.5")


def _flag(given: Mapping[str, Any], name: str) -> bool:
    if not isinstance(value := given.get(name, False), bool):
        raise InvalidParameter(name, "must be true or false")
    return value


def _count(given: Mapping[str, Any], name: str, default: int) -> int:
    value = given.get(name, default)
    if type(value) not in (int, float) or not 1 <= value <= LIMIT or value % 1:
        raise InvalidParameter(name, f"must be a whole number from 1 to {LIMIT:,}")
    return int(value)


def _patterns(given: Mapping[str, Any], name: str) -> list[str]:
    patterns = given.get(name, [])
    if not isinstance(patterns, list) or len(patterns) > MAX_PATTERNS:
        raise InvalidParameter(name, f"must be a list of at most {MAX_PATTERNS} strings")
    for pattern in patterns:
        if not isinstance(pattern, str) or not 0 < len(pattern) <= urls.MAX_LENGTH:
            raise InvalidParameter(name, f"must hold texts of 1 to {urls.MAX_LENGTH:,} characters")
        if _UNSTORABLE.search(pattern):
            raise InvalidParameter(name, "must hold no control or broken characters")
    return patterns


def _discovery(ways: object) -> list[str]:
    if isinstance(ways, list) and len(ways) > MAX_WAYS:
        raise InvalidParameter("discovery", f"must be a list of at most {MAX_WAYS} strings")
    if not isinstance(ways, list) or "links" not in ways or any(w not in DISCOVERY for w in ways):
        raise InvalidParameter("discovery", 'must be ["links"] or ["links", "sitemap"]')
    return [way for way in DISCOVERY if way in ways]
