import sys
from argparse import ArgumentParser
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

from django.db import connection

from accounts.lifecycle import account_named
from core.commands import OperatorCommand
from core.errors import Refusal
from core.jobs import tasks
from core.jobs.runner import Kind
from core.money import format_credits
from imports import control, feeding
from imports.models import Import, State
from imports.sources import sitemaps, uploads
from imports.tasks import READING_FILES, READING_SITEMAPS
from providers import engines
from submissions.feeding import discount

POLL_SECONDS = 0.2


class Command(OperatorCommand):
    help = "Submit the URLs in a file or a sitemap. `crawlme serve` then delivers them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="a path, a sitemap's address, or - for standard input")
        parser.add_argument("--account", required=True, metavar="NAME")
        parser.add_argument("--dry-run", action="store_true", help="preview it, and stop")
        parser.add_argument(
            "--column",
            action="append",
            default=[],
            help="where several hold URLs: one's number or name, or all; can be repeated",
        )
        parser.add_argument("--name", default="", help="for its batches; default: the file's")
        parser.add_argument("--spread-days", type=int, default=1, metavar="N")
        parser.add_argument(
            "--engine",
            action="append",
            default=[],
            help="a search engine that must be told, such as google; can be repeated",
        )
        parser.add_argument(
            "--check-pages", action="store_true", help="hold back pages that cannot be indexed"
        )

    def handle(self, *, file: str, account: str, dry_run: bool, **given: Any) -> None:
        named = engines.parse(given["engine"])
        job = self.begin(account_named(account).pk, file, given["name"], given["column"])
        try:
            self.work(job, [READING_FILES, READING_SITEMAPS], self.reading)
            self.show_preview(job)
            if dry_run:
                if refusal := control.foreseen_refusal(job, named):
                    raise refusal
                self.stdout.write("This was a dry run: nothing was charged.")
                return
            control.confirm(
                job.pk,
                spread_days=given["spread_days"],
                check_pages=given["check_pages"],
                engines=named,
            )
        except KeyboardInterrupt:
            raise Refusal("Stopped.") from None
        finally:
            Import.objects.filter(pk=job.pk, hold=None).delete()
        job.refresh_from_db()
        try:
            self.work(job, [feeding.ADVANCING], self.queueing)
        except KeyboardInterrupt:
            standing = "is paid for" if job.is_paid else "waits for credits"
            raise Refusal(
                f"Stopped. Import {job.pk} {standing}, and `crawlme serve` will queue the rest."
            ) from None
        if job.state == State.FAILED:
            raise Refusal(f"{job.error} Nothing was charged.")
        charged = format_credits(job.queued * job.unit_price - discount(job.hold_id or 0))
        self.stdout.write(f"Import {job.pk}: queued {job.queued:,} URLs for {charged} credits.")

    def begin(self, account_id: int, file: str, name: str, columns: list[str]) -> Import:
        if file.lower().startswith(("http://", "https://")):
            return sitemaps.begin(account_id, file, name=name)[0]
        try:
            with sys.stdin.buffer if file == "-" else Path(file).open("rb") as content:
                pieces = iter(partial(content.read, uploads.CHUNK_BYTES), b"")
                filename = "Standard input" if file == "-" else Path(file).name
                return uploads.receive(account_id, pieces, filename, name=name, columns=columns)[0]
        except OSError as error:
            raise Refusal(f"{file} cannot be read: {error.strerror}.") from None

    def work(self, job: Import, kinds: list[Kind[Import]], status: Callable[[Import], str]) -> None:
        """Show progress until the import leaves its state."""
        shown = ""
        with ThreadPoolExecutor(1) as pool:
            turns = pool.submit(_take_turns, job.pk, job.state, kinds)
            try:
                done = False
                while not done:
                    done = bool(wait([turns], POLL_SECONDS).done)
                    job.refresh_from_db()
                    if (line := status(job)) != shown:
                        self.stderr.write(
                            shown := line, str, "\r" if self.stderr.isatty() else "\n"
                        )
            except BaseException:
                tasks.stopping.set()
                raise
        turns.result()
        if self.stderr.isatty():
            self.stderr.write("", str)

    def reading(self, job: Import) -> str:
        return f"Read {job.entries:,} entries"

    def queueing(self, job: Import) -> str:
        if job.waits_for_credits:
            return "Waiting for credits that another job has set aside"
        return f"Queued {job.offered:,} of {job.accepted:,} URLs"

    def show_preview(self, job: Import) -> None:
        write = self.stdout.write
        for warning in job.warnings:
            write(f"Warning: {warning}")
        if job.state == State.NEEDS_COLUMNS:
            for column in job.columns:
                place = f" in {column['part']}" if column["part"] else ""
                examples = " ".join(column["examples"][:2])
                write(f"{column['number']:>3}. {column['name']}{place}: {examples}")
            cause = job.error or "It can be read in more than one way."
            raise Refusal(f"{cause} Choose from the list above with --column.")
        if job.state != State.READY:
            raise Refusal(f"{job.origin}: {job.error or 'It was cancelled.'}")
        write(f"{job.accepted:,} of {job.entries:,} entries can be submitted, starting with:")
        for url in job.sample:
            write(f"  {url}")
        for group in job.reasons:
            write(f"{group['count']:,} left out. {group['reason']}")
            for example in group["examples"][:3]:
                write(f"  {example}")
        write(f"Cost: {format_credits(job.cost)} credits.")


def _take_turns(import_id: int, state: str, kinds: list[Kind[Import]]) -> None:
    """A running service's workers may take turns too."""
    unfinished = Import.objects.filter(pk=import_id, state=state)
    try:
        while not tasks.stopping.is_set() and unfinished.exists():
            if unfinished.filter(account__is_active=False).exists():
                raise Refusal(f"Import {import_id} is paused: its account is suspended.")
            for kind in kinds:
                if lease := kind.claim(pk=import_id, state=state):
                    kind.run(lease)
                    break
            else:
                tasks.stopping.wait(POLL_SECONDS)
    finally:
        connection.close()
