"""What each subcommand does."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from enum import IntEnum
from itertools import islice
from typing import Any

from crawlme_client.client import Client
from crawlme_client.command.output import (
    Output,
    counted,
    crawl_in_words,
    progress_bar,
    progress_in_words,
    status_ids,
    submitted_in_words,
)
from crawlme_client.errors import TooExpensive, spelled
from crawlme_client.results import Crawl, OnProgress, Submitted

MAX_FAILURES_SHOWN = 100
_CRAWL_ID = re.compile(r"c_[0-9A-Z]+")
_SITEMAP = re.compile(
    r"https?://[^/?#]+/([^?#]*(\.(xml|xml\.gz|rss|atom)|sitemap[^/?#]*\.(txt|gz))|robots\.txt)"
    r"([?#].*)?",
    re.IGNORECASE,
)
_FOR_ALL = {"name", "engine", "check_pages", "spread_days", "idempotency_key"}
_OPTIONS = {
    "URLs": _FOR_ALL | {"delete"},
    "a file": _FOR_ALL | {"column", "keep_unindexable"},
    "a sitemap": _FOR_ALL | {"keep_unindexable"},
    "--changed": {"release", "idempotency_key"},  # It needs no key, but a script may give one.
}


class Exit(IntEnum):
    DONE = 0
    SOME_FAILED = 1
    USAGE = 2
    REFUSED = 3
    TOO_EXPENSIVE = 4
    UNCONFIRMED = 5
    STILL_RUNNING = 6
    INTERRUPTED = 130


def submit(client: Client, asked: Namespace, output: Output) -> Exit:
    kind = _kind_of_input(asked)
    for name in sorted(set.union(*_OPTIONS.values()) - _OPTIONS[kind]):
        if vars(asked)[name] is not None and vars(asked)[name] is not False:
            raise ValueError(f"--{name.replace('_', '-')} does not go with {kind}.")
    with progress_bar("Submitting" if kind == "URLs" else "Reading", "URLs") as on_progress:
        result = _submit(client, asked, kind, on_progress)
    return _follow(client, result, asked, output)


def _kind_of_input(asked: Namespace) -> str:
    """Taking a sitemap or a file's name for a page would waste the run, so nothing is mixed."""
    kinds = {word: _kind_of(word, asked) for word in asked.inputs}
    if len(asked.inputs) > 1:
        for word, kind in kinds.items():
            if kind != "URLs":
                hint = " If it is a page, add --pages." if _SITEMAP.fullmatch(word) else ""
                raise ValueError(f"{word} is taken as {kind}, so give it by itself.{hint}")
    elif not (asked.pages or "://" in (word := asked.inputs[0]) or kinds[word] != "URLs"):
        raise ValueError(f"There is no file {word}. A URL starts with https:// or http://.")
    return kinds[asked.inputs[0]]


def _kind_of(word: str, asked: Namespace) -> str:
    is_file = word == "-" or ("://" not in word and os.path.exists(word))  # noqa: PTH110 - never raises
    if asked.changed:
        if word == "-" or (is_file and not os.path.isdir(word)):  # noqa: PTH112
            raise ValueError("--changed needs the sitemap's public address, and not a file.")
        return "--changed"
    if is_file and not (asked.sitemap and os.path.isdir(word)):  # noqa: PTH112
        return "a file"
    return (
        "a sitemap" if asked.sitemap or (_SITEMAP.fullmatch(word) and not asked.pages) else "URLs"
    )


def _submit(client: Client, asked: Namespace, kind: str, on_progress: OnProgress) -> Submitted:
    first = asked.inputs[0]
    options = {"max_cost": asked.max_cost, "dry_run": asked.dry_run, "on_progress": on_progress}
    if kind == "--changed":
        return client.submit_changed(first, release=asked.release, **options)
    options |= {
        "idempotency_key": asked.key,
        "name": asked.name,
        "engines": asked.engine,
        "check_pages": asked.check_pages or None,
        "spread_days": asked.spread_days,
    }
    if kind == "URLs":
        return client.submit(asked.inputs, action="delete" if asked.delete else None, **options)
    options["keep_unindexable"] = asked.keep_unindexable
    if kind == "a sitemap":
        return client.submit_sitemap(first, **options)
    file = sys.stdin.buffer if first == "-" else first
    return client.submit_file(file, columns=asked.column or (), **options)


def _follow(client: Client, result: Submitted, asked: Namespace, output: Output) -> Exit:
    output.show(submitted_in_words(result), **vars(result))
    for note in (*result.notes, *filter(None, [result.problem])):
        output.remark(note)
    no_url = result.invalid and not (result.accepted or result.duplicates or result.unindexable)
    code = Exit.SOME_FAILED if result.problem or no_url else Exit.DONE
    if ids := status_ids(result):
        output.remark(f"To see how they stand: crawlme-client status {ids}")
        if _waits(asked):
            code = max(code, _show_progress(client, result, asked, output))
    return code


def _waits(asked: Namespace) -> bool:
    return asked.wait or asked.timeout is not None


def _show_progress(client: Client, work: Submitted, asked: Namespace, output: Output) -> Exit:
    if _waits(asked):
        with progress_bar("Waiting", "URLs") as on_progress:
            progress = client.wait(work, timeout=asked.timeout, on_progress=on_progress)
    else:
        progress = client.progress(work)
    failures = list(islice(client.failures(work), MAX_FAILURES_SHOWN)) if progress.failed else []
    output.show(
        "\n".join([progress_in_words(progress), *(f"{f['url']}\t{f['reason']}" for f in failures)]),
        progress={**vars(progress), "unfinished": progress.unfinished},
        failures=failures,
    )
    return Exit.SOME_FAILED if progress.failed else Exit.DONE


def status(client: Client, asked: Namespace, output: Output) -> Exit:
    words = " ".join(asked.ids).replace(",", " ").strip()
    if _CRAWL_ID.fullmatch(words):
        found = _ended(client, words, asked) if _waits(asked) else client.crawl(words)
        output.show(crawl_in_words(found), crawl=found)
        return Exit.SOME_FAILED if found["status"] == "failed" else Exit.DONE
    if match := re.fullmatch(r"import:([1-9][0-9]*)", words):
        work = Submitted(import_id=int(match[1]))
    elif re.fullmatch(r"[0-9 ]+", words):
        work = Submitted(batch_ids=list(dict.fromkeys(map(int, words.split()))))
    else:
        raise ValueError("Give batch ids such as 41 42, or import:7, or a crawl's id.")
    return _show_progress(client, work, asked, output)


def crawl(client: Client, asked: Namespace, output: Output) -> Exit:
    crawl_id, is_earlier = asked.url, bool(_CRAWL_ID.fullmatch(asked.url))
    if not is_earlier:
        if asked.dry_run:
            return _estimate(client, asked, output, asked.max_pages)
        started = client.start_crawl(
            asked.url,
            max_cost=asked.max_cost,
            idempotency_key=asked.key,
            max_pages=asked.max_pages,
            max_items=asked.max_pages if asked.max_items is None else asked.max_items,
            depth=asked.depth,
            include_patterns=asked.include,
            exclude_patterns=asked.exclude,
            follow_patterns=asked.follow,
            discovery=["links", "sitemap"] if asked.sitemap else None,
            include_start=not asked.include,
            **_reading(asked),
        )
        crawl_id, goes_on = started["crawl_id"], _waits(asked) or asked.submit
        output.show("" if goes_on else crawl_id, crawl=started)
        output.remark(f"Started. Its results, at any later time: crawlme-client crawl {crawl_id}")
        if not goes_on:
            return Exit.DONE
    ended = _ended(client, crawl_id, asked)
    output.show("", crawl=ended)
    output.remark(crawl_in_words(ended))
    if asked.submit and ended["status"] != "failed":
        left = asked.max_cost
        if left is not None and not is_earlier:
            left = max(0, left - ended.get("cost", 0))
        result = client.submit_crawl(crawl_id, max_cost=left, dry_run=asked.dry_run)
        return _follow(client, result, asked, output)
    results: list[Any] = []
    output.show("", results=results)
    for one in client.crawl_results(crawl_id):
        if not output.as_json:
            output.show(one["url"])
        else:
            results.append({**one, "content": client.crawl_content(one)})
    return Exit.SOME_FAILED if ended["status"] == "failed" else Exit.DONE


def _ended(client: Client, crawl_id: str, asked: Namespace) -> Crawl:
    with progress_bar("Crawling", "pages") as on_progress:
        return client.wait_for_crawl(crawl_id, timeout=asked.timeout, on_progress=on_progress)


def _reading(asked: Namespace) -> dict[str, Any]:
    kind = asked.format or ("markdown" if asked.main_content else None)
    return {"output_format": kind, "main_content": asked.main_content, "render": asked.render}


def _estimate(client: Client, asked: Namespace, output: Output, pages: int) -> Exit:
    least, most = client.page_price(asked.render)
    TooExpensive.check(least, asked.max_cost)
    cost, text = round(pages * most, 2), f"This would open up to {counted(pages, 'page')}"
    if asked.max_cost is not None:
        cost = min(cost, asked.max_cost)
    text += f", for at most {spelled(cost)}. Nothing was charged."
    if vars(asked).get("submit"):
        text += f" Each URL that it submits costs up to {spelled(client.prices()['url'])} more."
    output.show(text, dry_run=True, cost=cost)
    return Exit.DONE


def scrape(client: Client, asked: Namespace, output: Output) -> Exit:
    if asked.dry_run:
        return _estimate(client, asked, output, 1)
    page = client.scrape(
        asked.url, max_cost=asked.max_cost, idempotency_key=asked.key, **_reading(asked)
    )
    output.show(page["content"] or "", **page)
    if page["problem"]:
        output.remark(f"The page was not read in full: {page['problem']}.")
    return Exit.SOME_FAILED if page["content"] is None else Exit.DONE


def pages(client: Client, asked: Namespace, output: Output) -> Exit:
    found = client.pages(asked.site, status=asked.status, cause=asked.cause)
    if output.as_json:
        output.show("", pages=list(found))
    for page in found:
        output.show(f"{page['url']}\t{page['status']}\t{page['cause'] or page['reason'] or ''}")
    return Exit.DONE


def balance(client: Client, asked: Namespace, output: Output) -> Exit:
    found = client.balance()
    held = f", and {spelled(found['set_aside'])} set aside" if found["set_aside"] else ""
    output.show(f"{spelled(found['balance'])}{held}", **found)
    return Exit.DONE


def mcp(client: Client, asked: Namespace, output: Output) -> Exit:
    try:
        from crawlme_client.agent.tools import server_for
    except ModuleNotFoundError as error:
        raise ValueError(f"Install crawlme-client with its extra `mcp` first. {error}.") from None
    server_for(client, asked.max_cost).run()
    return Exit.DONE


BY_NAME: dict[str, Callable[[Client, Namespace, Output], Exit]] = {
    job.__name__: job for job in (submit, status, crawl, scrape, pages, balance, mcp)
}
