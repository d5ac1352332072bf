"""The one normal form of a submitted URL."""

import re

from ada_url._ada_wrapper import ffi, lib

MAX_LENGTH = 2048
# Punycode and dot segments can shorten a URL, but no real one by this much.
MAX_ENTRY_LENGTH = 8 * MAX_LENGTH
# Twice what DNS allows, for hosts written with escapes. Punycode takes quadratic time.
MAX_HOST_LENGTH = 512

# Unicode's white space, and the invisible marks that travel with copied text.
BLANKS = (
    " \t\n\v\f\r\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u200b\u200e\u200f\u2028\u2029\u202f\u205f\u2060\u3000\ufeff"
    "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
)
_START = re.compile(
    rf"https?://[^/\\?#@]{{1,{MAX_HOST_LENGTH}}}+(?<!http:)(?<!https:)(?:[/\\?#]|\Z)",
    re.IGNORECASE | re.ASCII,
)
_SCHEME = re.compile(r"[^/?#]*://")
_AUTHORITY = re.compile(r"https?://([^/\\?#]+)", re.IGNORECASE | re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_SECOND_URL = re.compile(f"[{BLANKS}]https?://", re.IGNORECASE)
_UNTIDY_ESCAPE = re.compile(r"%(?![0-9A-F]{2})([0-9A-Fa-f]{2})?")
_EMPTY_LABEL = re.compile(r"https?://(?:[^/.]+\.)*\.")
_parse, _href, _free, _unpack = lib.ada_parse, lib.ada_get_href, lib.ada_free, ffi.unpack


class InvalidUrl(ValueError):
    """Its message says what is wrong, in words for the customer."""


def trim(entry: str) -> str:
    return entry.strip(BLANKS)


def with_scheme(typed: str) -> str:
    """People type addresses without their `https://`."""
    typed = trim(typed)
    return typed if _SCHEME.match(typed) else f"https://{typed}"


def normalize(entry: str) -> str:
    """The normal form of a trimmed entry."""
    if not _START.match(entry):
        raise InvalidUrl(_fault_in_start(entry))
    if len(entry) > MAX_ENTRY_LENGTH:
        raise InvalidUrl(f"It is longer than {MAX_LENGTH:,} characters.")
    if " " in entry or not entry.isprintable():
        if _CONTROL.search(entry):
            raise InvalidUrl("It holds a line break or another control character.")
        if _SECOND_URL.search(entry):
            raise InvalidUrl("It holds more than one URL.")
    url = whatwg(entry).partition("#")[0]
    if "%" in url:
        url = _UNTIDY_ESCAPE.sub(_tidy_escape, url)
    if (".." in url or "//." in url) and _EMPTY_LABEL.match(url):
        raise InvalidUrl("Its host has an empty part between dots.")
    if len(url) > MAX_LENGTH:
        raise InvalidUrl(f"It is longer than {MAX_LENGTH:,} characters once encoded.")
    return url


def _fault_in_start(entry: str) -> str:
    if not (authority := _AUTHORITY.match(entry)):
        return "It does not start with http:// or https:// and a host."
    if "@" in authority[1]:
        return "It holds a user name or password."
    if len(authority[1]) > MAX_HOST_LENGTH:
        return f"Its host is longer than {MAX_HOST_LENGTH} characters."
    return "It holds more than one URL, or has http:// or https:// twice."


def whatwg(text: str, base: bytes = b"") -> str:
    """The URL as a browser spells it. With a `base`, the text may be a relative reference.

    This calls ada's C interface: the package's own wrappers cost several times the parse.
    """
    try:
        data = text.encode()
    except UnicodeEncodeError:
        raise InvalidUrl("It holds a broken character.") from None
    if base:
        parsed = lib.ada_parse_with_base(data, len(data), base, len(base))
    else:
        parsed = _parse(data, len(data))
    try:
        href = _href(parsed)
        if not (length := href.length):
            raise InvalidUrl("Its host or port is not valid.")
        return _unpack(href.data, length).decode()  # type: ignore[no-any-return]
    finally:
        _free(parsed)


def _tidy_escape(match: re.Match[str]) -> str:
    return match[0].upper() if match[1] else "%25"


def origin_of(url: str) -> str:
    """`https://example.com:8443`, for a URL in normal form."""
    return url[: url.index("/", 8)]


def host_of(url: str) -> str:
    """`example.com`, for an origin or a URL in normal form."""
    authority = url.split("/", 3)[2]
    return authority if authority.endswith("]") else authority.rsplit(":", 1)[0]


def with_parents(host: str) -> list[str]:
    """`a.example.com`, `example.com` and `com`."""
    labels = host.split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]
