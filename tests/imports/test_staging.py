from dataclasses import replace
from functools import partial

from core.errors import Refusal
from imports import chunks, lifecycle, staging
from imports.models import Chunk, Source, State
from imports.preview import Notice
from imports.tasks import READING_FILES


def staged(account, *items):
    def reader(job):
        for item in items:
            if isinstance(item, Exception):
                raise item
            yield item

    job, _ = lifecycle.begin(account.pk, Source.FILE, "list.txt")
    replace(READING_FILES, work=partial(staging.read, reader=reader)).run_due()
    job.refresh_from_db()
    return job


def test_every_entry_is_accepted_or_left_out_with_a_reason(account):
    job = staged(
        account,
        "https://Example.com/a",
        " ",
        "https://example.com/a#top",
        "nul\0 and \ud800",
        Notice("/pages.xml was not found."),
    )

    assert (job.state, job.entries, job.accepted, job.cost) == (State.READY, 3, 1, 100)
    assert [(group["kind"], group["count"]) for group in job.reasons] == [
        ("repeated", 1),
        ("invalid", 1),
    ]
    assert job.warnings == ["/pages.xml was not found."]
    assert [data for _, data in chunks.read(job.pk, Chunk.Kind.URLS)] == [b"https://example.com/a"]


def test_a_source_that_cannot_be_read_fails_with_its_cause(account):
    job = staged(account, "https://example.com/a", Refusal("It is cut off."))

    assert (job.state, job.error, job.cost) == (State.FAILED, "It is cut off.", 0)


def test_no_urls_is_never_a_success(account):
    job = staged(account, Notice("/posts.xml was not found."))

    assert (job.state, job.warnings) == (State.FAILED, ["/posts.xml was not found."])
