"""Which URLs belong to a crawl: its site, its patterns, and what is not worth opening."""

import re
import string
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from urllib.parse import quote

from django.utils import timezone
from publicsuffixlist import PublicSuffixList

from accounts.access.hosts import Hosts
from core.urls import host_of

_IMAGES_AND_VIDEO = (
    "apng avif bmp gif heic ico jfif jpeg jpg png psd svg tif tiff webp"
    " 3gp avi flv m3u8 m4v mkv mov mp4 mpeg mpg ogv webm wmv"
)
_OTHER_FILES = (
    "aac flac m4a mp3 oga ogg opus wav doc docx epub odp ods odt pdf ppt pptx rtf xls xlsx"
    " 7z apk bz2 deb dmg exe gz iso msi rar rpm tar tgz xz zip otf ttf woff woff2"
)
_MEDIA_ENDINGS = frozenset(_IMAGES_AND_VIDEO.split())
_FILE_ENDINGS = _MEDIA_ENDINGS | frozenset(_OTHER_FILES.split())

# No honest site needs the rules for traps this near its start page.
TRAP_DEPTH = 4
MAX_SEGMENT_REPEATS = 4
FIRST_CALENDAR_YEAR = 1990
CALENDAR_YEARS_AHEAD = 5
_DIGITS = re.compile(r"[0-9]+")
_DATED = re.compile(
    r"(?<![0-9A-Za-z])((?:19|20)[0-9]{2})[-/](?:0?[1-9]|1[0-2])(?![0-9A-Za-z])"
    r"|[?&](?:y|yr|year|date|month)=((?:19|20)[0-9]{2})"
)


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()


def _name(url: str) -> str:
    return host_of(url).removesuffix(".")


def registrable_domain(url: str) -> str:
    return _suffixes().privatesuffix(_name(url)) or _name(url)


def near_start(start: str, hosts: Hosts) -> Callable[[str], bool]:
    """Whether a start URL's redirect to another URL is followed, for a key with these hosts."""
    domain = registrable_domain(start)
    return lambda url: registrable_domain(url) == domain and hosts.covers_url(url)


class Site:
    """The start page's host, less `www.`, with its subdomains; never a whole public suffix."""

    def __init__(self, start_page: str) -> None:
        host = _name(start_page)
        bare = host.removeprefix("www.")
        self.name = bare if _suffixes().is_private(bare) else host
        self.subdomains = (f".{self.name}",) if _suffixes().is_private(self.name) else ()

    def holds(self, url: str) -> bool:
        host = _name(url)
        return host == self.name or host.endswith(self.subdomains)


def matcher(patterns: Sequence[str], *, when_empty: bool) -> Callable[[str], object]:
    """Whether a URL contains any of the texts, which may be typed as `/café/` or encoded."""
    if not patterns:
        return lambda url: when_empty
    spellings = {*patterns, *(quote(pattern, safe=string.punctuation) for pattern in patterns)}
    return re.compile("|".join(map(re.escape, spellings))).search


def _ending(url: str) -> str:
    return url.partition("?")[0].rpartition(".")[2].lower()


def is_file(url: str) -> bool:
    return _ending(url) in _FILE_ENDINGS


def is_image_or_video(url: str, media_type: str | None) -> bool:
    if media_type:
        return media_type.startswith(("image/", "video/"))
    return _ending(url) in _MEDIA_ENDINGS


def is_trap(url: str, parent_url: str) -> bool:
    """A relative link that nests for ever, or a calendar paging past any date that has content."""
    segments = Counter(filter(None, url.partition("?")[0].split("/")[3:]))
    if max(segments.values(), default=0) > MAX_SEGMENT_REPEATS:
        return True
    dated = _DATED.search(url)
    if not dated or _DIGITS.sub("", url) != _DIGITS.sub("", parent_url):
        return False
    last_year = timezone.now().year + CALENDAR_YEARS_AHEAD
    return not FIRST_CALENDAR_YEAR <= int(dated[1] or dated[2]) <= last_year
