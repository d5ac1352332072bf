"""What an HTML page says: its links, its title, and whether it wants to be indexed.

A tree can be far larger than its page: the parser repeats each unclosed `<a>` or `<b>`, with its
attributes, in every paragraph that follows. So whatever is read out of a tree has a limit too.
"""

import re
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, islice

import psutil
import turbohtml
from turbohtml.detect import detect  # This also registers the `whatwg-` codecs.

from core.urls import InvalidUrl, whatwg
from fetching import engine_robots
from fetching.html import main_content
from fetching.links import Resolver, resolve

MAX_TITLE_LENGTH = 300
MAX_LINKS = 200_000
MAX_LINK_CHARACTERS = 24 * 2**20
MAX_TREE_CHARACTERS = 32 * 2**20
MAX_TREE_BYTES = 150 * 2**20
MAX_PARSE_SECONDS = 1.0  # Of processor time: many times what the largest honest page needs.
UNWATCHED_SECONDS = 0.01  # Nearly every page is done by then, and no tree is large yet.
SHORT_PAGE = 2**16
PIECE = 2**14

_LINK_ATTRIBUTES = {"a": "href", "area": "href", "frame": "src"}
_LABELS = ("span", "a", "time", "label", "button", "small")
_CANONICAL_HEADER = re.compile(r'<([^<>]*)>[^,<]*;\s*rel="?canonical\b', re.IGNORECASE)


class Html:
    """`url` is where the page was found after redirects; `charset`, what its header declared."""

    def __init__(self, body: bytes, url: str, charset: str | None = None) -> None:
        self.read_in_part = False
        charset = _if_known(charset)
        if len(body) <= SHORT_PAGE:
            self.document = turbohtml.parse(
                body, encoding=charset, detect_encoding=True, positions=False
            )
            self.codec = f"whatwg-{self.document.encoding}"
        else:
            self._parse_in_pieces(body, charset)
        self.body = body
        self.url = self.base = url
        if (base := self.document.select_one("base[href]")) is not None:
            self.base = resolve(url, _attribute(base, "href")) or url
        # The selector is looked up in an index, and saves most pages a walk of the whole tree.
        may_refresh = self.document.select_one("meta[http-equiv]") is not None
        self._refresh = self.document.meta_refresh() if may_refresh else None

    def _parse_in_pieces(self, body: bytes, charset: str | None) -> None:
        """Tangled markup can take the parser hours, and one call to it cannot be interrupted."""
        self.codec = _codec_of_long_page(body, charset)
        text = _decode(body, self.codec)
        parser, allowance = turbohtml.IncrementalParser(positions=False), _allowance()
        for start in range(0, len(text), PIECE):
            if not next(allowance, False):
                self.read_in_part = True
                break
            parser.feed(text[start : start + PIECE])
        self.document = parser.close()

    def links(self, resolver: Resolver) -> list[str]:
        """In the page's order, repeats included."""
        hrefs: list[str] = []
        most, room = self._most_links(), MAX_LINK_CHARACTERS
        for element in self.document.iter_elements(tuple(_LINK_ATTRIBUTES)):
            if (href := element.attr(_LINK_ATTRIBUTES[element.tag])) is not None:
                if (room := room - len(href)) < 0 or len(hrefs) == most:
                    self.read_in_part = True
                    break
                hrefs.append(href)
        if self._refresh:
            hrefs += filter(None, self._refresh[1:])
        return resolver.links(self.base, hrefs)

    @property
    def refresh_to(self) -> str | None:
        delay, target = self._refresh or (0, None)
        return resolve(self.base, target) if target and not delay else None

    def _most_links(self) -> int:
        """Each href can grow by the length of the base."""
        return min(MAX_LINKS, MAX_LINK_CHARACTERS // len(self.base))

    def source(self) -> str:
        """The page as it was sent, decoded as a browser would."""
        return _decode(self.body, self.codec)

    def markdown(self) -> str:
        """Call this last: it changes the document."""
        return self.as_markdown(self.document)

    def main_content(self) -> turbohtml.Element:
        """Call this last: it cuts the document down."""
        return main_content.extract(self.document)

    def as_markdown(self, part: turbohtml.Node) -> str:
        if _is_oversized(part):
            return part.text
        self._make_links_absolute(part)
        _part_labels(part)
        return part.to_markdown()

    def as_html(self, part: turbohtml.Element) -> str:
        """A fragment that stands alone, so its links are absolute."""
        if _is_oversized(part):
            return turbohtml.escape(part.text)
        self._make_links_absolute(part)
        return part.inner_html.strip()

    def _make_links_absolute(self, part: turbohtml.Node) -> None:
        left = iter(range(self._most_links()))
        part.rewrite_links(
            lambda href: None if next(left, None) is None else _absolute(self.base, href)
        )

    def title(self) -> str:
        title = self.document.select_one("title:not(svg title)")
        return "" if title is None else " ".join(title.text.split())[:MAX_TITLE_LENGTH]

    def canonical(self) -> str | None:
        link = self.document.select_one('head link[rel~="canonical" i][href]')
        return None if link is None else resolve(self.base, _attribute(link, "href"))

    def noindex_for(self) -> frozenset[str]:
        """The engines that its meta tags shut out."""
        return engine_robots.shut_out(self._robots_tags())

    def nofollow_for(self) -> frozenset[str]:
        return engine_robots.not_following(self._robots_tags())

    def link_rels(self) -> list[tuple[str, str]]:
        """Each link's URL, with its `rel`."""
        found, room = [], MAX_LINK_CHARACTERS
        for element in islice(self.document.iter_elements(("a", "area")), self._most_links()):
            href, rel = _attribute(element, "href"), _attribute(element, "rel")
            if (room := room - len(href) - len(rel)) < 0:
                self.read_in_part = True
                break
            if href and (url := resolve(self.base, href)):
                found.append((url, rel))
        return found

    def _robots_tags(self) -> Iterator[tuple[str, str]]:
        return (
            (name, _attribute(meta, "content"))
            for meta in self.document.select("meta[name][content]")
            if (name := _attribute(meta, "name").strip().lower()) in engine_robots.ADDRESSEES
        )


@lru_cache(256)
def _if_known(charset: str | None) -> str | None:
    """A browser ignores a charset that it does not know."""
    try:
        turbohtml.parse(b"", encoding=charset)
    except (LookupError, ValueError):
        return None
    return charset


def _is_oversized(part: turbohtml.Node) -> bool:
    return any(size > MAX_TREE_CHARACTERS for size in accumulate(map(len, part.serialize_iter())))


def _part_labels(part: turbohtml.Node) -> None:
    """Put a space between neighbours that only a style sheet sets apart, as a date and a byline.

    Those that make up one word or amount, such as a drop cap or a price, stay together.
    """
    for element in list(part.iter_elements(_LABELS)):
        before = element.previous_sibling
        if not isinstance(before, turbohtml.Element) or before.tag not in _LABELS:
            continue
        left, right = before.text, element.text[:1]
        ends = len(left) > 1 and (left[-1].isalnum() or left[-1] in ":!?)%")
        begins = right.isalnum() and (
            not right.islower() or "span" not in (before.tag, element.tag)
        )
        if ends and (begins or right in tuple("$£€")) and element.closest("pre,code") is None:
            element.insert_before(turbohtml.Text(" "))


def canonical_in_headers(url: str, link_headers: Iterable[str]) -> str | None:
    matches = filter(None, map(_CANONICAL_HEADER.search, link_headers))
    return next((resolve(url, match[1]) for match in matches), None)


def _allowance() -> Iterator[bool]:
    """Runs dry when a parse has had its time or its memory."""
    began = time.thread_time()
    while time.thread_time() < began + UNWATCHED_SECONDS:
        yield True
    process = psutil.Process()
    most = process.memory_info().rss + MAX_TREE_BYTES
    while time.thread_time() < began + MAX_PARSE_SECONDS and process.memory_info().rss < most:
        yield True


def _codec_of_long_page(body: bytes, charset: str | None) -> str:
    """What `turbohtml.parse` chooses for a short one. The parser in pieces takes only text."""
    if charset:
        return f"whatwg-{turbohtml.parse(body[:4], encoding=charset).encoding}"
    guess = detect(body)
    if guess.confidence < 1:  # It misses a `<meta>` past the first kilobyte.
        head = turbohtml.parse(body[:SHORT_PAGE], positions=False)
        if head.encoding_confidence == "certain":
            return f"whatwg-{head.encoding}"
    return guess.codec or "utf-8"


def _decode(body: bytes, codec: str) -> str:
    return body.decode(codec, "replace").removeprefix("\ufeff")


def _attribute(element: turbohtml.Element, name: str) -> str:
    return element.attr(name) or ""


def _absolute(base: str, href: str) -> str | None:
    try:
        return whatwg(href, base.encode())
    except InvalidUrl:
        return None
