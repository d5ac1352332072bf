"""One sitemap or feed, read as a stream. Its content tells its format; its name is never asked."""

import codecs
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import IO, Any, NamedTuple
from urllib.parse import urljoin

from lxml import etree

from core.errors import Refusal
from core.urls import BLANKS, trim

MAX_BYTES = 200 * 2**20  # Unpacked. The protocol allows 50 MB.
MAX_ENTRY_BYTES = 2 * 2**20
MAX_ENTRIES = 2_000_000
MAX_TITLE_LINES = 20
CHUNK_BYTES = 2**16

_ROOTS = ("urlset", "urlSet", "URLSET", "sitemapindex", "sitemapIndex", "rss", "feed", "RDF")
_FEED_DATES = ("updated", "modified", "date", "pubdate", "published")
_GZIP = b"\x1f\x8b"
_WEB_PAGE = re.compile(rb"<(?:!doctype\s+html|html|head|body)\b", re.IGNORECASE)
_IS_A_WEB_PAGE = "It is a web page, not a sitemap or feed."
_NOT_A_SITEMAP = "It is not a sitemap, a feed or a list of URLs."
_ENTITIES = "It uses XML entities of its own, which are never expanded."
_LONG_ENTRY = f"It runs for over {MAX_ENTRY_BYTES >> 20} MB without ending an entry."


class Entry(NamedTuple):
    """As the file spells it: `url` is trimmed, and may well be invalid."""

    url: str
    lastmod: str = ""
    is_sitemap: bool = False  # A child of an index, not a page.


class FeedEntry(Entry):
    """An item of a feed, which shows only the latest few."""

    __slots__ = ()


class UnreadableSitemap(Refusal):
    """Entries given before this was raised are not the whole file."""


@dataclass
class Blanks:
    """Counts the entries that have no address."""

    count: int = 0

    def warnings(self, name: str) -> list[str]:
        entries = "1 entry has" if self.count == 1 else f"{self.count:,} entries have"
        advice = "Give each a <loc>, or in a feed a <link>."
        return [f"In {name}, {entries} no address. {advice}"] if self.count else []


def parse(
    source: IO[bytes] | Iterable[bytes], base_url: str = "", blanks: Blanks | None = None
) -> Iterator[Entry]:
    """The entries of an XML or text sitemap, an index, or an RSS or Atom feed, gzipped or not."""
    chunks = _pieces(source)
    head, chunks = _peek(chunks)
    if head.startswith(_GZIP):
        head, chunks = _peek(_gunzip(chunks))
    chunks = _capped(chunks)
    marked = head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if marked:
        encoding = "utf-8-sig" if head.startswith(codecs.BOM_UTF8) else "utf-16"
        chunks = map(str.encode, codecs.iterdecode(chunks, encoding))
    try:
        head, chunks = _peek(_without_leading_blanks(chunks))
        if _WEB_PAGE.match(head):
            raise UnreadableSitemap(_IS_A_WEB_PAGE)
        if head.startswith(b"<"):
            groups = _xml_entries(chunks, base_url, "utf-8" if marked else None)
        else:
            groups = _text_entries(chunks)
        count = 0
        for entries in groups:
            if (count := count + len(entries)) > MAX_ENTRIES:
                raise UnreadableSitemap(f"It has over {MAX_ENTRIES:,} entries.")
            addressed = [entry for entry in entries if entry.url]
            if blanks:
                blanks.count += len(entries) - len(addressed)
            yield from addressed
    except UnicodeError:
        raise UnreadableSitemap("It is not XML, nor text in UTF-8.") from None


def _pieces(source: IO[bytes] | Iterable[bytes]) -> Iterator[bytes]:
    for chunk in (
        iter(partial(source.read, CHUNK_BYTES), b"") if hasattr(source, "read") else source
    ):
        for start in range(0, len(chunk), CHUNK_BYTES):
            yield chunk[start : start + CHUNK_BYTES]


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = b""
    while len(head) < 32 and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head, chain([head], chunks)


def _gunzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    member = zlib.decompressobj(wbits=31)
    try:
        for data in chunks:
            while data:
                if member.eof:
                    if not _GZIP.startswith(data[:2]):
                        return  # Cache plug-ins append a comment.
                    member = zlib.decompressobj(wbits=31)
                yield member.decompress(data, CHUNK_BYTES)
                data = member.unused_data if member.eof else member.unconsumed_tail
    except zlib.error:
        raise UnreadableSitemap("Its gzip data is damaged.") from None
    if not member.eof:
        raise UnreadableSitemap("Its gzip data is cut off.")


def _capped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        if (size := size + len(chunk)) > MAX_BYTES:
            raise UnreadableSitemap(f"It is over {MAX_BYTES >> 20} MB unpacked.")
        yield chunk


def _without_leading_blanks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    skipped = 0
    for chunk in chunks:
        if content := chunk.lstrip():
            return chain([content], chunks)
        if (skipped := skipped + len(chunk)) > MAX_ENTRY_BYTES:
            raise UnreadableSitemap(_LONG_ENTRY)
    raise UnreadableSitemap("It is empty.")


def _text_entries(chunks: Iterator[bytes]) -> Iterator[list[Entry]]:
    """Lines above the first URL are a title. With no URL near the top, it is some other text."""
    rest, idle, title_lines, started = "", 0, 0, False
    for text in chain(codecs.iterdecode(chunks, "utf-8"), ["\n"]):
        *lines, rest = (rest + text).replace("\r", "\n").split("\n")
        entries = [Entry(url) for url in map(trim, filter(None, lines)) if url]
        idle = 0 if entries else idle + len(text)
        if idle > MAX_ENTRY_BYTES:
            raise UnreadableSitemap(_LONG_ENTRY)
        while entries and not started:
            started = entries[0].url.lower().startswith(("http://", "https://"))
            if not started:
                if entries.pop(0).url.startswith("<"):
                    raise UnreadableSitemap("Text, such as a server's warning, precedes its XML.")
                if (title_lines := title_lines + 1) > MAX_TITLE_LINES:
                    raise UnreadableSitemap(_NOT_A_SITEMAP)
        yield entries
    if not started:
        raise UnreadableSitemap(_NOT_A_SITEMAP)


def _xml_entries(
    chunks: Iterator[bytes], base_url: str, encoding: str | None
) -> Iterator[list[Entry]]:
    # Never `recover`: it would turn `?a=1&b=2` into another URL, and a cut-off file into a whole.
    parser: Any = etree.XMLPullParser(
        events=["start"],
        tag=[f"{{*}}{name}" for name in (*_ROOTS, "html")],
        base_url=base_url or None,
        encoding=encoding,
        resolve_entities=False,
        remove_blank_text=True,
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    root, idle, ended = None, 0, False
    try:
        for chunk in chain(chunks, [None]):
            if chunk is None:
                ended = True
                parser.close()
            else:
                parser.feed(chunk)
                idle += len(chunk)
            if problems := parser.feed_error_log.filter_from_fatals():
                raise UnreadableSitemap(_malformed(problems[0].message, problems[0].line, ended))
            for _, element in parser.read_events():
                root = _checked_root(element) if root is None else root
            if root is not None and (entries := _take_finished(root, ended)):
                idle = 0
                yield entries
            if idle > MAX_ENTRY_BYTES:
                raise UnreadableSitemap(_NOT_A_SITEMAP if root is None else _LONG_ENTRY)
    except etree.XMLSyntaxError as error:
        raise UnreadableSitemap(_malformed(error.msg, error.lineno, ended)) from None
    if root is None:
        raise UnreadableSitemap(_NOT_A_SITEMAP)


def _malformed(message: str, line: int | None, ended: bool) -> str:
    cause = message.partition(", line ")[0].strip()[:200]
    if "amplification" in cause or "entity reference loop" in cause:
        return _ENTITIES
    if "EntityRef" in cause:
        cause = "an & must be written &amp;"
    return f"Its XML is {'cut off or ' if ended else ''}broken at line {line}: {cause}."


def _checked_root(element: Any) -> Any:
    tree = element.getroottree()
    if _name(tree.getroot().tag) == "html":
        raise UnreadableSitemap(_IS_A_WEB_PAGE)
    if element.getparent() is not None:
        raise UnreadableSitemap(_NOT_A_SITEMAP)
    if (declarations := tree.docinfo.internalDTD) is not None and declarations.entities():
        raise UnreadableSitemap(_ENTITIES)
    return element


def _take_finished(root: Any, ended: bool) -> list[Entry]:
    """Read the entries that the parser has left behind, and free them."""
    name = _name(root.tag)
    parent = root.find("{*}channel") if name == "rss" else root
    if parent is None:
        return []
    finished = slice(None if ended else -1)
    read = _sitemap_entries if name in ("urlset", "sitemapindex") else _feed_entries
    entries = read(parent, parent[finished])
    del parent[finished]
    return entries


@lru_cache(maxsize=256)
def _name(tag: object) -> str:
    """Without the namespace, which sites spell in many ways. An extension's tags have no name."""
    namespace, _, name = tag.rpartition("}") if isinstance(tag, str) else ("", "", "")
    return "" if "/schemas/sitemap-" in namespace else name.lower()


def _address(element: Any) -> str:
    if len(element):  # Its text would stop short at the entity or tag.
        raise UnreadableSitemap(f"The address at line {element.sourceline} holds markup.")
    return (element.text or "").strip(BLANKS)


def _sitemap_entries(root: Any, finished: list[Any]) -> list[Entry]:
    """lxml picks the tags out: asking each element for its name would take twice as long."""
    lastmods = dict.fromkeys(finished, "")
    for field in root.iter("{*}lastmod", "{*}lastMod", "{*}LastMod", "{*}LASTMOD"):
        if (owner := field.getparent()) in lastmods:
            lastmods[owner] = (field.text or "").strip()
    sitemaps = set(root.iterchildren("{*}sitemap", "{*}Sitemap", "{*}SITEMAP"))
    entries = [
        tuple.__new__(Entry, (url, lastmods[owner], owner in sitemaps))  # Half the cost of Entry().
        for field in root.iter("{*}loc", "{*}Loc", "{*}LOC")
        if (owner := field.getparent()) in lastmods
        and (not field.prefix or _name(field.tag))
        and (url := _address(field))
    ]
    if len(entries) < len(finished):
        listings = sum(_name(element.tag) in ("url", "sitemap") for element in finished)
        entries += [Entry("")] * (listings - len(entries))
    return entries


def _feed_entries(_: Any, finished: list[Any]) -> list[Entry]:
    items = (element for element in finished if _name(element.tag) in ("item", "entry"))
    return list(map(_feed_entry, items))


def _feed_entry(element: Any) -> Entry:
    """RSS and Atom borrow each other's tags, so one reader serves both."""
    found: dict[str, str] = {}
    for field in element:
        name = _name(field.tag)
        if name == "link" and field.get("rel", "alternate") == "alternate":
            if link := trim(field.get("href", "")) or _address(field):
                with suppress(ValueError):
                    link = link if "://" in link else urljoin(field.base or "", link)
                is_page = "html" in field.get("type", "html")
                # Beside the item's own link, one with `hreflang` is a translation.
                kind = "translation" if field.get("hreflang") else "page"
                kind = "own" if field.get("href") is None else kind if is_page else "link"
                found.setdefault(kind, link)
        elif name == "guid" and field.get("isPermaLink", "true").lower() == "true":
            found[name] = guid if "://" in (guid := _address(field)) else ""
        elif name in _FEED_DATES:
            found[name] = (field.text or "").strip()
    url = next(filter(None, map(found.get, ("own", "page", "translation", "link", "guid"))), "")
    return FeedEntry(url, next(filter(None, map(found.get, _FEED_DATES)), ""))
