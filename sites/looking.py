"""Taking a look at a page: one fetch, with no redirect followed, turned into a `Look`."""

import re
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from core.urls import origin_of
from fetching.fetcher import BUSY, Disallowed, FetchFailed, TooLarge
from fetching.html import fingerprints
from fetching.html.parser import Unreadable
from fetching.links import without_tracking
from fetching.pages import FINGERPRINTS, LoadedPage, PageLoader
from sites.looks import Look, Outcome

MAX_VALIDATOR_LENGTH = 200
# Documents, such as a PDF or plain text, are pages.
_OTHER_FILE = re.compile(
    r"(?:image|video|audio|font)/|text/(?:css|xml|calendar)\Z|.*(?:java|ecma)script"
    r"|application/(?:(?:rss|atom|rdf)\+xml|xml|(?:.*\+)?json|wasm|(?:x-)?g?zip|x-tar|.*font.*)\Z"
)


class Seen(NamedTuple):
    look: Look
    links: list[str] | None = None  # None unless the page was read.
    fetched: bool = True  # False if the page itself was never requested.


async def look_at(loader: PageLoader, url: str, validator: str = "") -> Seen:
    """With the page's stored `validator`, it is downloaded only if it has changed.

    A failure is a look like any other. Only `Postponed` is raised.
    """
    try:
        blocked = (await loader.fetcher.robots(url)).blocked_engines(url)
    except FetchFailed as failure:
        return Seen(
            Look(url, Outcome.FAILED, problem=str(failure), worth_retrying=True), None, False
        )
    look = Look(url, Outcome.UNREAD, blocked_for=blocked)
    try:
        loaded = await loader.load(
            url, follow=lambda _: False, headers=_conditions(validator), wanted=FINGERPRINTS
        )
    except Disallowed:
        return Seen(
            look._replace(problem="robots.txt does not let our robot fetch it"), None, False
        )
    except (TooLarge, Unreadable) as failure:
        return Seen(look._replace(problem=str(failure) or "we could not read it"))
    except FetchFailed as failure:
        return Seen(
            look._replace(outcome=Outcome.FAILED, problem=str(failure), worth_retrying=True)
        )
    if validator and loaded.reply.status == 304:
        return Seen(look._replace(outcome=Outcome.UNCHANGED, noindex_for=loaded.noindex_for))
    links = loaded.parsed.links if loaded.parsed else None
    look = look_of(url, loaded)._replace(blocked_for=blocked)
    return Seen(await with_home_pages_word(loader, look), links)


async def with_home_pages_word(loader: PageLoader, look: Look) -> Look:
    """A 403 is taken to be for our robot alone if the site's home page gives one too."""
    is_walled = look.is_forbidden and (
        look.url == f"{origin_of(look.url)}/" or await loader.site_refuses(look.url)
    )
    return look.behind_firewall() if is_walled else look


def is_other_file(media_type: str) -> bool:
    return _OTHER_FILE.match(media_type) is not None


def look_of(url: str, loaded: LoadedPage, *, fingerprinted: bool = True) -> Look:
    """Of the URL that gave the answer. What robots.txt says is left to the caller."""
    reply, parsed = loaded.reply, loaded.parsed
    status = reply.status
    if reply.needs_cookies:
        problem = "it redirects in a loop for a robot that keeps no cookies"
        return Look(url, Outcome.FAILED, status, problem=problem)
    if (target := reply.location or (parsed and parsed.refresh_to)) and target != url:
        return Look(url, Outcome.REDIRECT, status, without_tracking(target))
    if "cf-mitigated" in reply.headers:  # Cloudflare's challenge, which lets the engines by.
        return Look(url, http_status=status).behind_firewall()
    if status != 200:
        outcome = Outcome.UNREAD if status == 429 else Outcome.FAILED
        again = status >= 500 or status in (*BUSY, 408)
        return Look(url, outcome, status, "", f"it answered HTTP {status}", worth_retrying=again)
    if is_other_file(reply.media_type):
        return Look(url, Outcome.OTHER_FILE, status, problem=reply.media_type[:100])
    declared = loaded.canonical
    canonical = without_tracking(declared) if declared else ""
    target = "" if url in (canonical, declared) else canonical
    look = Look(url, Outcome.PAGE, status, target, noindex_for=loaded.noindex_for)
    if loaded.render_problem and loaded.is_shell:
        problem = f"it needs JavaScript, and was not rendered because {loaded.render_problem}"
        return look._replace(outcome=Outcome.UNREAD, problem=problem)
    if loaded.is_shell and not (loaded.rendered or fingerprinted):
        return look._replace(outcome=Outcome.UNREAD, problem="it is empty without JavaScript")
    if parsed and parsed.says_not_found:
        return look._replace(outcome=Outcome.SAYS_NOT_FOUND)
    return _with_content(look, loaded) if fingerprinted else look


def _with_content(look: Look, loaded: LoadedPage) -> Look:
    """A 304 says nothing of what scripts load, or of whether a header's noindex was lifted."""
    headers, parsed = loaded.reply.headers, loaded.parsed
    validator = headers.get("ETag") or headers.get("Last-Modified", "")
    usable = validator.isascii() and validator.isprintable() and not look.noindex_for
    if usable and not loaded.rendered and len(validator) <= MAX_VALIDATOR_LENGTH:
        look = look._replace(validator=validator)
    if parsed is None:
        return look
    title = fingerprints.of_text(parsed.title)
    whole = _digest(f"{parsed.fingerprint} {parsed.structured_data} {title}")
    if not parsed.fingerprint:
        return look._replace(outcome=Outcome.EMPTY, fingerprint=whole)
    return look._replace(content=_digest(parsed.fingerprint), fingerprint=whole)


def _digest(text: str) -> int:
    return xxh3_64_intdigest(text.encode(errors="replace")) >> 1


def _conditions(validator: str) -> dict[str, str] | None:
    if not validator:
        return None
    return {"If-Modified-Since" if validator.endswith(" GMT") else "If-None-Match": validator}
