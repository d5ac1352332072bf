"""What the command prints. Results go to standard output, and remarks to standard error."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from crawlme_client.errors import spelled
from crawlme_client.results import Crawl, OnProgress, Progress, Submitted, unwatched

# A stranger's page could otherwise send commands to the terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Output:
    """With --json, the facts are gathered and printed as one object, even after an error."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.facts: dict[str, Any] = {}

    def show(self, text: str, /, **facts: Any) -> None:
        self.facts |= facts
        if text and not self.as_json:
            print(_CONTROLS.sub("", text) if sys.stdout.isatty() else text)

    def remark(self, text: str) -> None:
        sys.stdout.flush()
        print(_CONTROLS.sub("", text), file=sys.stderr)

    def finish(self) -> None:
        if self.as_json:
            print(json.dumps(self.facts))
        sys.stdout.flush()


@contextmanager
def progress_bar(title: str, unit: str) -> Iterator[OnProgress]:
    """Only on a terminal, so a CI log stays clean."""
    if not sys.stderr.isatty():
        yield unwatched
        return
    from tqdm import tqdm

    with tqdm(desc=title, unit=f" {unit}", leave=False, miniters=0) as bar:

        def advance(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def status_ids(result: Submitted) -> str:
    """As `status` takes them."""
    return (
        f"import:{result.import_id}" if result.import_id else " ".join(map(str, result.batch_ids))
    )


def submitted_in_words(result: Submitted) -> str:
    what = f"{counted(result.accepted, 'URL')} for {spelled(result.cost)}"
    if not result.accepted:
        text = "Nothing was submitted, and nothing was charged."
    elif result.replayed:
        text = f"An earlier request submitted {what}. Nothing was charged again."
    elif result.dry_run:
        text = f"This would submit {what}. Nothing was charged."
    else:
        text = f"Submitted {what}."
    left_out = {
        counted(result.duplicates, "duplicate"): result.duplicates,
        f"{result.invalid:,} invalid": result.invalid,
        f"{result.unindexable:,} unindexable": result.unindexable,
        f"{result.held:,} held back for later": result.held,
    }
    if any(left_out.values()):
        text += f" Left out, free: {', '.join(words for words, n in left_out.items() if n)}."
    return text


def progress_in_words(progress: Progress) -> str:
    counts = {
        "successful": progress.successful,
        "failed and refunded": progress.failed,
        "skipped and refunded": progress.skipped,
        "under way": progress.unfinished,
    }
    parts = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    return f"{counted(progress.total, 'URL')}: {parts}."


def crawl_in_words(crawl: Crawl) -> str:
    coverage, limit = crawl["coverage"], crawl.get("stop_reason", "")
    text = (
        f"Crawl {crawl['crawl_id']}: {crawl['status']},"
        f" with {counted(coverage['items_found'], 'URL')}"
        f" from {counted(coverage['pages_fetched'], 'page')}, for {spelled(crawl.get('cost', 0))}."
    )
    if limit.startswith("max_"):
        text += f" --{limit.replace('_', '-')} cut it short."
    return f"{text} {crawl['error']['detail']}" if "error" in crawl else text
