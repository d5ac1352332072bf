"""Eligible paths hold a site's job postings or livestreams. Routing knows them as prefixes."""

from collections.abc import Sequence

END = "#"  # No URL in normal form holds it, so in a prefix it can stand for the URL's end.


def prefixes(eligible_path: str) -> list[str]:
    """`/jobs` is that page and what lies under it, but not `/jobseekers`; `/jobs*` is both."""
    if not eligible_path[-1].isalnum():
        return [eligible_path.removesuffix("*")]
    return [
        eligible_path + follower for follower in (END, *("&" if "?" in eligible_path else "/?"))
    ]


def as_written(paths: Sequence[str]) -> list[str]:
    """The prefixes, with those that came from one eligible path shown as that path."""
    whole = (path.removesuffix(END) for path in paths if path.endswith(END))
    path_of = {
        prefix: eligible_path for eligible_path in whole for prefix in prefixes(eligible_path)
    }
    written = (path_of.get(path) or path + "*" * path[-1].isalnum() for path in paths)
    return list(dict.fromkeys(written))
