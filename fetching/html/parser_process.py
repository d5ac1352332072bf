"""The program that a `Parser` runs: pages come in on standard input, and what they say goes out.

It is started for every slice of a crawl, so it imports neither Django nor the fetcher.
"""

import pickle
import signal
import struct
import sys
from typing import NamedTuple

from core.db import packing
from fetching.html import shells
from fetching.html.document import Html
from fetching.links import Resolver

LENGTH = struct.Struct("<I")
FATAL_SECONDS = 10.0  # Of processor time for one page, should the parser's own limits miss a case.


class Parsed(NamedTuple):
    links: list[tuple[str, bytes]]  # Plain tuples unpickle several times faster than `Link`s.
    title: str
    canonical: str | None
    noindex: bool
    content: bytes
    in_part: bool
    script_sign: str  # A `shells.Sign`, or empty.
    text_length: int  # Only measured if the page has a sign, or is rendered.


def message(*values: object) -> bytes:
    data = pickle.dumps(values, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(data)) + data


def _parse(
    resolver: Resolver, body: bytes, url: str, charset: str | None, keep_as: str, rendered: bool
) -> Parsed:
    html = Html(body, url, charset)
    links = [(url, key) for url, key in html.links(resolver)]
    title, canonical, noindex = html.title(), html.canonical(), html.noindex()
    sign = "" if rendered else shells.sign_of(html.document, len(links))
    text_length = shells.text_length(html.document) if sign or rendered else 0
    content = b""
    if keep_as:
        content = packing.compress(html.source() if keep_as == "html" else html.markdown())
    return Parsed(links, title, canonical, noindex, content, html.read_in_part, sign, text_length)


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
