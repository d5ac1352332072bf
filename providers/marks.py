"""Marks say which pages are job postings or livestreams. Routing knows them as prefixes."""

from collections.abc import Sequence

END = "#"  # No URL in normal form holds it, so in a prefix it can stand for the URL's end.


def prefixes(mark: str) -> list[str]:
    """`/jobs` is that page and what lies under it, but not `/jobseekers`; `/jobs*` is both."""
    if not mark[-1].isalnum():
        return [mark.removesuffix("*")]
    return [mark + follower for follower in (END, *("&" if "?" in mark else "/?"))]


def as_written(paths: Sequence[str]) -> list[str]:
    """The prefixes, with those that came from one mark shown as that mark."""
    whole = (path.removesuffix(END) for path in paths if path.endswith(END))
    mark_of = {prefix: mark for mark in whole for prefix in prefixes(mark)}
    written = (mark_of.get(path) or path + "*" * path[-1].isalnum() for path in paths)
    return list(dict.fromkeys(written))
