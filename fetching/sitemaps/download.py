"""Fetches one sitemap into a temporary file, unless it is the version that was read last time."""

from collections.abc import Mapping
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from django.utils.http import parse_http_date_safe
from xxhash import xxh3_128

from fetching.fetcher import BUSY, Fetcher, FetchFailed, Reply, RobotsBusy

MAX_BYTES = 100 * 2**20
SECONDS = 180
TRIES_WHILE_BUSY = 3
ACCEPT = "application/xml,text/xml,application/rss+xml,application/atom+xml,*/*;q=0.8"


class Version(NamedTuple):
    digest: str = ""  # Of the body, for the many servers that send neither header.
    etag: str = ""
    last_modified: str = ""


class Download(NamedTuple):
    version: Version
    file: IO[bytes] | None = None  # None if unchanged.
    url: str = ""  # After redirects.
    size: int = 0


async def download(fetcher: Fetcher, url: str, known: Version, *, obey_robots: bool) -> Download:
    conditions = {"If-None-Match": known.etag, "If-Modified-Since": known.last_modified}
    conditions = {name: value for name, value in conditions.items() if value}
    tries = 0
    while True:
        may_retry = (tries := tries + 1) < TRIES_WHILE_BUSY
        try:
            async with fetcher.open(
                url,
                headers={"Accept": ACCEPT, **conditions},
                seconds=SECONDS,
                obey_robots=obey_robots,
            ) as reply:
                if reply.status == 200:
                    return await _save(reply, known)
                if reply.status == 304 and conditions:
                    return Download(known)
                if not (reply.status in BUSY and may_retry):
                    raise FetchFailed(f"it answered HTTP {reply.status}")
        except RobotsBusy:
            if not may_retry:
                raise


async def _save(reply: Reply, known: Version) -> Download:
    file = SpooledTemporaryFile(2**20)  # noqa: SIM115
    digest = xxh3_128()
    try:
        async for chunk in reply.chunks(MAX_BYTES):
            digest.update(chunk)
            file.write(chunk)
    except BaseException:
        file.close()
        raise
    version = Version(digest.hexdigest(), _header(reply.headers, "ETag"), _settled(reply.headers))
    size = file.tell()
    if version.digest == known.digest:
        file.close()
        return Download(version, size=size)
    file.seek(0)
    return Download(version, file, reply.url, size)


def _header(headers: Mapping[str, str], name: str) -> str:
    value = headers.get(name, "")
    return value if value.isascii() and value.isprintable() and len(value) <= 500 else ""


def _settled(headers: Mapping[str, str]) -> str:
    """Last-Modified counts whole seconds, so it hides a second change within the one it names."""
    text = _header(headers, "Last-Modified")
    modified, sent = parse_http_date_safe(text), parse_http_date_safe(_header(headers, "Date"))
    return text if modified and (sent is None or modified < sent) else ""
