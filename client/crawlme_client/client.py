"""The library's front."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal, Self, TypedDict, Unpack
from urllib.parse import quote, urlsplit

from crawlme_client import changes, imports, lists
from crawlme_client.errors import Refused, TooExpensive
from crawlme_client.results import (
    Balance,
    Batch,
    Crawl,
    CrawlResult,
    OnProgress,
    Page,
    Prices,
    Progress,
    Scrape,
    Submission,
    Submitted,
    unwatched,
)
from crawlme_client.transport import Transport, checked_cost, keyed, polls

CREDITS_SECONDS = 60
STATES_AT_ONCE = 200
Render = Literal["auto", "always", "never"]


class _Options(TypedDict, total=False):
    name: str | None
    engines: list[str] | None
    check_pages: bool | None
    spread_days: int | None


class ListOptions(_Options, total=False):
    action: Literal["update", "delete"] | None
    skip_indexed: bool | None
    start_at: str | None


class ImportOptions(_Options, total=False):
    keep_unindexable: bool | None


class ScrapeOptions(TypedDict, total=False):
    output_format: Literal["markdown", "html"] | None
    main_content: bool | None
    render: Render | None


class CrawlOptions(ScrapeOptions, total=False):
    max_pages: int | None
    max_items: int | None
    depth: int | None
    include_patterns: list[str] | None
    exclude_patterns: list[str] | None
    follow_patterns: list[str] | None
    discovery: list[str] | None
    include_start: bool | None


class Client:
    """Reads CRAWLME_URL and CRAWLME_API_KEY, unless it is given them.

    A request that gets no clear answer is repeated `retries` times, under an idempotency key, and
    rate limits are waited out for up to `max_wait` seconds a request.

    Whatever spends takes `max_cost`, which the service enforces. To make a call safe to repeat
    after your own program has died, give it an `idempotency_key` that stays the same.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        retries: int = 5,
        max_wait: float = 600,
    ) -> None:
        url = url or os.environ.get("CRAWLME_URL", "")
        api_key = api_key or os.environ.get("CRAWLME_API_KEY", "")
        self._transport = Transport(url, api_key, retries, max_wait)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.session.close()

    def balance(self) -> Balance:
        balance: Balance = self._transport.get("balance", include="details")
        return balance

    def prices(self) -> Prices:
        prices: Prices = self._transport.get("prices")
        return prices

    def submit(
        self,
        urls: Iterable[str],
        *,
        max_cost: float | None = None,
        dry_run: bool = False,
        idempotency_key: str | None = None,
        on_progress: OnProgress = unwatched,
        **options: Unpack[ListOptions],
    ) -> Submitted:
        """Submit any number of URLs. Those that are invalid or duplicates are counted, and free.

        A dry run charges nothing, and raises what the real call would.
        """
        _refuse_unknown(options, ListOptions)
        with keyed(idempotency_key) as key:
            return lists.submit(
                self._transport,
                [urls] if isinstance(urls, str) else urls,
                options,
                max_cost=checked_cost(max_cost),
                dry_run=dry_run,
                key=key,
                on_progress=on_progress,
            )

    def submit_file(
        self,
        file: str | os.PathLike[str] | IO[bytes],
        *,
        columns: Sequence[str | int] = (),
        max_cost: float | None = None,
        dry_run: bool = False,
        idempotency_key: str | None = None,
        on_progress: OnProgress = unwatched,
        **options: Unpack[ImportOptions],
    ) -> Submitted:
        """Submit the URLs in a text file, table, workbook, sitemap or archive of up to 100 MB."""
        _refuse_unknown(options, ImportOptions)
        query: dict[str, Any] = {"column": list(columns), "name": options.get("name")}
        if isinstance(file, str | os.PathLike):
            with Path(file).open("rb") as opened:
                content, query["filename"] = (
                    opened.read(imports.MAX_FILE_BYTES + 1),
                    Path(file).name,
                )
        else:
            content = file.read(imports.MAX_FILE_BYTES + 1)
        if len(content) > imports.MAX_FILE_BYTES:
            raise Refused("PAYLOAD_TOO_LARGE", "The file is over 100 MB. Zip it, or split it.")
        # A pipe with nothing to report is usual. An empty file is more likely a failed export.
        if not content.strip() and "filename" not in query:
            return Submitted(dry_run=dry_run, notes=["The input is empty."])
        begin = partial(self._transport.send, "POST", "imports", content, query=query)
        return self._import(begin, options, max_cost, dry_run, idempotency_key, on_progress)

    def submit_sitemap(
        self,
        url: str,
        *,
        max_cost: float | None = None,
        dry_run: bool = False,
        idempotency_key: str | None = None,
        on_progress: OnProgress = unwatched,
        **options: Unpack[ImportOptions],
    ) -> Submitted:
        """Submit all that a sitemap or feed lists. A bare site stands for all its sitemaps."""
        _refuse_unknown(options, ImportOptions)
        body = {"url": url, "name": options.get("name")}
        begin = partial(self._transport.send, "POST", "imports/sitemap", body)
        return self._import(begin, options, max_cost, dry_run, idempotency_key, on_progress)

    def _import(
        self,
        begin: imports.Begin,
        options: ImportOptions,
        max_cost: float | None,
        dry_run: bool,
        idempotency_key: str | None,
        on_progress: OnProgress,
    ) -> Submitted:
        with keyed(idempotency_key) as key:
            return imports.submit(
                self._transport,
                begin,
                options,
                max_cost=checked_cost(max_cost),
                dry_run=dry_run,
                key=key,
                on_progress=on_progress,
            )

    def submit_changed(
        self,
        sitemap: str,
        *,
        max_cost: float | None = None,
        dry_run: bool = False,
        release: bool = False,
        on_progress: OnProgress = unwatched,
    ) -> Submitted:
        """Submit the pages that are new or changed since the last call for this address.

        The first call only notes what is there. It is always safe to repeat. Far more changes
        than usual are held back, unless `release` is set.
        """
        return changes.submit(
            self._transport,
            sitemap,
            max_cost=checked_cost(max_cost),
            dry_run=dry_run,
            release=release,
            on_progress=on_progress,
        )

    def batches(self, batch_ids: Sequence[int]) -> list[Batch]:
        found: list[Batch] = []
        for start in range(0, len(batch_ids), STATES_AT_ONCE):
            ids = ",".join(map(str, batch_ids[start : start + STATES_AT_ONCE]))
            answer = self._transport.get("batches/states", ids=ids)
            if answer["not_found"]:
                raise Refused("NOT_FOUND", f"There is no batch {answer['not_found'][0]}.", 404)
            found += answer["batches"]
        return found

    def progress(self, work: Submitted | int) -> Progress:
        """How a submission's URLs stand now, or those of one batch."""
        work = _as_submitted(work)
        if work.import_id:
            job = self._transport.get(f"imports/{work.import_id}")
            if not (counts := job["progress"]):
                raise Refused("WRONG_STATE", f"The import is {job['status']}, and not paid for.")
            if job["status"] == "FAILED":
                raise Refused("INSUFFICIENT_CREDITS", job["error"])
            failed = counts["failed"] + counts["cancelled"]
            return Progress(counts["total"], counts["successful"], failed, counts["skipped"])
        batches = self.batches(work.batch_ids)
        return Progress(
            sum(batch["total"] for batch in batches),
            sum(batch["successful"] for batch in batches),
            sum(batch["failed"] for batch in batches),
        )

    def wait(
        self,
        work: Submitted | int,
        *,
        timeout: float | None = None,
        on_progress: OnProgress = unwatched,
    ) -> Progress:
        """Until every URL has ended. Raises `StillRunning` after `timeout` seconds."""
        for _ in polls(timeout, "The submission"):
            progress = self.progress(work)
            on_progress(progress.total - progress.unfinished, progress.total)
            if not progress.unfinished:
                break
        return progress

    def submissions(self, **filters: str | int) -> Iterator[Submission]:
        """Newest first. The filters are those of `GET /submissions/search`."""
        query = {"limit": 1000, **filters}
        return self._transport.each("submissions/search", "submissions", **query)

    def failures(self, work: Submitted | int) -> Iterator[Submission]:
        """The URLs that failed, each with its reason."""
        work = _as_submitted(work)
        path = f"imports/{work.import_id}/batches"
        batches = (
            self._transport.each(path, "batches")
            if work.import_id
            else self.batches(work.batch_ids)
        )
        for batch in batches:
            if batch["failed"]:
                yield from self.submissions(batch_id=batch["id"], status="FAILED")

    def pages(self, site: str | int, **filters: str | bool | None) -> Iterator[Page]:
        """A site's pages, by its address or id. The filters are those of its `pages` list."""
        query = {n: str(v).lower() for n, v in filters.items() if v is not None}
        path = f"sites/{self._site_id(site)}/pages"
        return self._transport.each(path, "pages", **{"limit": 1000, **query})

    def _site_id(self, site: str | int) -> int:
        if isinstance(site, int) or site.isdecimal():
            return int(site)
        host = (urlsplit(site if "://" in site else f"//{site}").hostname or "").encode("idna")
        for one in self._transport.each("sites", "sites", limit=1000):
            if urlsplit(one["url"]).hostname == host.decode():
                return int(one["id"])
        raise Refused(
            "NOT_FOUND", f"The account has no site {site}. Add it under Sites first.", 404
        )

    def page_price(self, render: Render | None = None) -> tuple[float, float]:
        """The least and the most that a crawl or a scrape pays for one page."""
        prices = self.prices()
        plain, rendered = prices["crawl_page"], prices["rendered_page"]
        possible = {"never": [plain], "always": [rendered]}.get(render or "", [plain, rendered])
        return min(possible), max(possible)

    def scrape(
        self,
        url: str,
        *,
        max_cost: float | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[ScrapeOptions],
    ) -> Scrape:
        """One page, as Markdown by default. If it fails, `problem` says why."""
        body = {**options, "url": url, "max_cost": checked_cost(max_cost)}
        with keyed(idempotency_key) as key:
            page: Scrape = self._transport.post("/v1/scrape", body, key)
        return page

    def start_crawl(
        self,
        url: str,
        *,
        max_cost: float | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[CrawlOptions],
    ) -> Crawl:
        """The crawl ends, with what it has found, before it would pass `max_cost`."""
        body = {**options, "url": url, "max_cost": checked_cost(max_cost)}
        with keyed(idempotency_key) as key:
            crawl: Crawl = self._transport.post("/v1/crawls", body, key)
        return crawl

    def crawl(self, crawl_id: str) -> Crawl:
        answer = self._transport.get(_path(crawl_id), limit=1, include="details")
        del answer["results"], answer["next_cursor"]
        crawl: Crawl = answer
        return crawl

    def wait_for_crawl(
        self, crawl_id: str, *, timeout: float | None = None, on_progress: OnProgress = unwatched
    ) -> Crawl:
        for _ in polls(timeout, f"Crawl {crawl_id}"):
            crawl = self.crawl(crawl_id)
            on_progress(crawl["coverage"]["pages_fetched"], crawl["max_pages"])
            if crawl["status"] != "running":
                break
        return crawl

    def stop_crawl(self, crawl_id: str) -> None:
        self._transport.post(f"{_path(crawl_id)}/stop", {})

    def crawl_results(self, crawl_id: str) -> Iterator[CrawlResult]:
        """Each URL once. For a crawl that is running, it goes on until the crawl has ended."""
        query, pauses = {"limit": 1000, "include": "details"}, polls(None, "")
        while True:
            page = self._transport.get(_path(crawl_id), **query)
            yield from page["results"]
            if not page["next_cursor"]:
                return
            if len(page["results"]) < 1000:
                next(pauses)
            query["cursor"] = page["next_cursor"]

    def crawl_content(self, result: CrawlResult) -> str | None:
        """The result's page, if the crawl had an `output_format` and could read it."""
        path = result.get("content_url")
        return self._transport.send("GET", path).content.decode() if path else None

    def submit_crawl(
        self, crawl_id: str, *, max_cost: float | None = None, dry_run: bool = False
    ) -> Submitted:
        """Submit an ended crawl's indexable pages. A repeat charges nothing."""
        body = {"dry_run": dry_run, "max_cost": checked_cost(max_cost)}
        path = f"{_path(crawl_id)}/submit"
        answer = self._transport.post(path, body)
        replayed = answer["replayed"]
        for _ in polls(CREDITS_SECONDS, "The submission's wait for another job's credits"):
            if dry_run or not answer.get("waits_for_credits"):
                break
            answer = self._transport.post(path, body)
        if refusal := answer["refusal"]:
            TooExpensive.check(answer["cost"], max_cost)
            raise Refused(refusal["code"].upper(), refusal["detail"])
        left_out = dict(answer["left_out"])
        duplicates = left_out.pop("already_submitted") + left_out.pop("indexed")
        return Submitted(
            dry_run=dry_run,
            accepted=answer["urls"],
            duplicates=duplicates,
            unindexable=sum(left_out.values()),
            cost=answer["cost"],
            replayed=replayed,
            batch_ids=answer["batch_ids"],
            notes=[f"{one['url']}: {one['detail']}" for one in answer["examples"]],
        )


def _path(crawl_id: str) -> str:
    return f"/v1/crawls/{quote(crawl_id, safe='')}"


def _as_submitted(work: Submitted | int) -> Submitted:
    return Submitted(batch_ids=[work]) if isinstance(work, int) else work


def _refuse_unknown(options: Iterable[str], known: Any) -> None:
    """The API ignores what it does not know, and a misspelt limit must not be ignored."""
    if unknown := set(options) - known.__optional_keys__:
        raise TypeError(f"There is no option {min(unknown)!r}.")
