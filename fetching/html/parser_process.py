"""The program that a `Parser` runs: pages come in on standard input, and what they say goes out.

It is started for every slice of a crawl, so it imports neither Django nor the fetcher.
"""

import pickle
import signal
import struct
import sys
from typing import Any, NamedTuple

from core.db import packing
from core.urls import host_of
from fetching.html import fingerprints, shells, soft_404
from fetching.html.document import Html
from fetching.links import Resolver

LENGTH = struct.Struct("<I")
FATAL_SECONDS = 10.0  # Of processor time for one page, should the parser's own limits miss a case.


class Wanted(NamedTuple):
    """What to read of a page, beyond what is always read."""

    keep_as: str = ""  # The format of its `content`.
    main_content: bool = False  # That content is only the main part.
    fingerprints: bool = False
    link_rels: bool = False


class Parsed(NamedTuple):
    links: list[str]
    title: str
    canonical: str | None
    refresh_to: str | None  # Where a meta refresh leads at once.
    noindex_for: frozenset[str]
    says_not_found: bool
    content: bytes
    fingerprint: str
    structured_data: str
    in_part: bool
    script_sign: str  # A `shells.Sign`, or empty.
    script_files: list[str]  # Those of its own site, if it has no sign.
    text_length: int  # Only measured if the page has a sign, or is rendered.
    link_rels: list[tuple[str, str]]  # Only if wanted, like the next.
    nofollow: bool  # A tag tells Google to follow none of its links.


def message(*values: object) -> bytes:
    data = pickle.dumps(values, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(data)) + data


def _parse(
    resolver: Resolver, body: bytes, url: str, charset: str | None, rendered: bool, *wishes: Any
) -> Parsed:
    html, wanted = Html(body, url, charset), Wanted(*wishes)
    document, links, title = html.document, html.links(resolver), html.title()
    canonical, noindex_for = html.canonical(), html.noindex_for()
    link_rels = html.link_rels() if wanted.link_rels else []
    nofollow = wanted.link_rels and "google" in html.nofollow_for()
    not_found = soft_404.says_not_found(document, title)
    sign = "" if rendered else shells.sign_of(document, len(links))
    text_length = shells.text_length(document) if sign or rendered else 0
    script_files = [] if sign or rendered else _own_script_files(html, resolver)
    structured_data = fingerprints.of_structured_data(document) if wanted.fingerprints else ""
    content = packing.compress(_content(html, wanted)) if wanted.keep_as else b""
    fingerprint = ""
    if wanted.fingerprints:
        unspoiled = Html(body, url, charset) if wanted.keep_as else html
        fingerprint = fingerprints.of_content(unspoiled.main_content())
    return Parsed(
        links,
        title,
        canonical,
        html.refresh_to,
        noindex_for,
        not_found,
        content,
        fingerprint,
        structured_data,
        html.read_in_part,
        sign,
        script_files,
        text_length,
        link_rels,
        nofollow,
    )


def _own_script_files(html: Html, resolver: Resolver) -> list[str]:
    if not (sources := shells.script_files(html.document)):
        return []
    site = "." + host_of(html.url).removeprefix("www.")
    return [url for url in resolver.links(html.base, sources) if f".{host_of(url)}".endswith(site)]


def _content(html: Html, wanted: Wanted) -> str:
    if not wanted.main_content:
        return html.source() if wanted.keep_as == "html" else html.markdown()
    write = html.as_html if wanted.keep_as == "html" else html.as_markdown
    return write(html.main_content())


def _serve() -> None:
    # A worker that is shutting down still needs its open pages read. This ends with its input.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    pages, answers, resolver = sys.stdin.buffer, sys.stdout.buffer, Resolver()
    while length := pages.read(LENGTH.size):
        page = pickle.loads(pages.read(*LENGTH.unpack(length)))
        signal.setitimer(signal.ITIMER_PROF, FATAL_SECONDS)
        answers.write(message(*_parse(resolver, *page)))
        answers.flush()


if __name__ == "__main__":
    _serve()
