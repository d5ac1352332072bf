"""Runs one job, and turns whatever ends it into a message and an exit code."""

import io
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence

from crawlme_client.client import Client
from crawlme_client.command import arguments, jobs
from crawlme_client.command.jobs import Exit
from crawlme_client.command.output import Output, status_ids, submitted_in_words
from crawlme_client.errors import (
    CANNOT_PAY,
    CrawlMeError,
    Refused,
    StillRunning,
    TooExpensive,
    Unconfirmed,
)
from crawlme_client.transport import new_key


def main(words: Sequence[str] | None = None) -> int:
    asked = arguments.parser().parse_args(words)
    # Made here, so that it can be printed however the run ends.
    asked.key = asked.idempotency_key or new_key()
    if words is None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # As a CI job is cancelled.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    output = Output(asked.json and asked.command != "mcp")
    try:
        code = _run(asked, output)
        output.finish()
    except BrokenPipeError:  # As after `| head`. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.INTERRUPTED
    return code


def _run(asked: Namespace, output: Output) -> Exit:
    try:
        with Client() as client:
            return jobs.BY_NAME[asked.command](client, asked, output)
    except CrawlMeError as error:
        _report(output, error.code, str(error))
        if error.sent:
            output.show(f"Before that: {submitted_in_words(error.sent)}", **vars(error.sent))
            output.remark(f"Follow those with: crawlme-client status {status_ids(error.sent)}")
        if error.sent or isinstance(error, Unconfirmed):
            _say_how_to_repeat(asked, output)
        return _exit_code(error)
    except BrokenPipeError:
        raise
    except (ValueError, OSError) as error:
        _report(output, "USAGE", str(error))
        return Exit.USAGE
    except KeyboardInterrupt:
        _report(output, "INTERRUPTED", "Interrupted. What the service has accepted goes on.")
        _say_how_to_repeat(asked, output)
        return Exit.INTERRUPTED


def _report(output: Output, code: str, message: str) -> None:
    output.show("", error={"code": code, "message": message})
    output.remark(f"crawlme-client: {message}")


def _say_how_to_repeat(asked: Namespace, output: Output) -> None:
    if vars(asked).get("changed"):
        output.remark("Run it again: no change is lost, and none is paid for twice.")
    elif "dry_run" in asked and not asked.dry_run:
        output.show("", idempotency_key=asked.key)
        output.remark(
            f"To finish without paying twice, repeat it with --idempotency-key {asked.key}"
        )


def _exit_code(error: CrawlMeError) -> Exit:
    if isinstance(error, TooExpensive) or error.code in CANNOT_PAY:
        return Exit.TOO_EXPENSIVE
    if isinstance(error, StillRunning):
        return Exit.STILL_RUNNING
    return Exit.REFUSED if isinstance(error, Refused) else Exit.UNCONFIRMED
