"""Other ways to write a URL in normal form, for finding its rows by their hashes."""

from urllib.parse import quote, unquote_to_bytes

from core.urls import origin_of

# The marks that different programs leave unescaped.
_LEFT_AS_THEY_ARE = ("", "!$'()*+,:;@", "!$'()*+,:;@[]|")


def escapings(url: str) -> set[str]:
    origin = origin_of(url)
    plain = unquote_to_bytes(url.removeprefix(origin))
    return {url} | {origin + quote(plain, safe=f"/?=&{marks}") for marks in _LEFT_AS_THEY_ARE}


def as_people_quote(url: str) -> set[str]:
    """Also with either scheme, and with or without www and a last slash."""
    host, _, rest = url.partition("://")[2].removeprefix("www.").partition("/")
    path, mark, query = rest.partition("?")
    paths = {path, path.rstrip("/"), f"{path.rstrip('/')}/".removeprefix("/")}
    return {
        spelling
        for start in ("http://", "https://", "http://www.", "https://www.")
        for each in paths
        for spelling in escapings(f"{start}{host}/{each}{mark}{query}")
    }
