from datetime import UTC, datetime
from enum import IntFlag
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.access.visibility import Visibility
from accounts.models import Account
from core.db.fields import SecondsField
from core.db.keys import UNCHECKED
from core.jobs.leases import Job
from sites.looks import Look, Outcome
from sites.verdicts import Cause

EMPTY: dict[str, Any] = {"blank": True, "default": "", "db_default": ""}
ZERO: dict[str, Any] = {"default": 0, "db_default": 0}
FALSE: dict[str, Any] = {"default": False, "db_default": False}


class Site(Job):
    """What an account has told us about one host. It holds for either scheme and any port."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="sites", db_index=False)
    host = models.TextField()
    origin = models.TextField()
    marked_paths = models.TextField(blank=True, help_text="Job and livestream pages, one a line.")
    indexnow_key = models.CharField("IndexNow key", max_length=128, blank=True)
    key_location = models.TextField(blank=True)
    key_file_state = models.CharField(max_length=20, blank=True)
    key_file_message = models.TextField(blank=True)
    verified = models.BooleanField(default=False, help_text="It publishes the account's own key.")
    monitor = models.BooleanField(**FALSE, editable=False)
    checked_at = models.DateTimeField(null=True)
    next_check_at = models.DateTimeField(default=timezone.now, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)

    visibility = Visibility("There is no such site.", hosts="host")

    class Meta:
        db_table = "providers_site"
        ordering = ["host"]
        constraints = [models.UniqueConstraint(fields=["account", "host"], name="one_site")]

    def __str__(self) -> str:
        return self.host


class IndexState(models.TextChoices):
    INDEXED = "indexed"
    NOT_INDEXED = "not_indexed", "Not indexed"
    UNKNOWN = "unknown"


class IndexCounts(models.Model):
    """Of all known pages, and of the indexable ones: those that no cause holds back."""

    indexed = models.IntegerField(default=0)
    not_indexed = models.IntegerField(default=0)
    unknown = models.IntegerField(default=0)
    indexable_indexed = models.IntegerField(**ZERO)
    indexable_not_indexed = models.IntegerField(**ZERO)
    indexable_unknown = models.IntegerField(**ZERO)

    class Meta:
        abstract = True

    @property
    def total(self) -> int:
        return self.indexed + self.not_indexed + self.unknown

    @property
    def indexable(self) -> int:
        return int(self.indexable_indexed + self.indexable_not_indexed + self.indexable_unknown)


class IndexedHost(Job, IndexCounts):
    """An account's pages on one host. Its row is locked to write them, and holds their turn."""

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    host = models.TextField()
    next_at = models.DateTimeField(null=True, db_index=True)
    paused_until = models.DateTimeField(
        db_default=datetime(1970, 1, 1, tzinfo=UTC),
        help_text="A lease's end, a wait, or its last turn.",
    )
    held_up_by = models.TextField(
        blank=True, db_default="", help_text="Why its inspections wait, for the customer."
    )

    class Meta:
        db_table = "providers_indexedhost"
        constraints = [models.UniqueConstraint(fields=["account", "host"], name="one_indexed_host")]

    def __str__(self) -> str:
        return self.host


class IndexDay(IndexCounts):
    """A host's counts at the end of a day on which they changed."""

    host = models.ForeignKey(IndexedHost, models.CASCADE, related_name="days", db_index=False)
    day = models.DateField()
    gained = models.IntegerField(**ZERO, help_text="Pages that went from not indexed to indexed.")
    lost = models.IntegerField(**ZERO, help_text="Pages that went the other way.")

    class Meta:
        db_table = "providers_indexday"
        constraints = [models.UniqueConstraint(fields=["host", "day"], name="one_index_day")]

    def __str__(self) -> str:
        return str(self.day)


class Source(IntFlag):
    """Where we have met a page."""

    SITEMAP = 1
    LINK = 2
    SUBMISSION = 4  # Or anything else in which the customer named it.
    SEARCH = 8


class Evidence(models.TextChoices):
    INSPECTION = "inspection"
    SEARCH = "search", "Search data"
    PROVIDER = "provider", "A provider's report"


class PageGroup(models.Model):
    """A host's pages that agree in all by which they are counted and listed.

    A host has a few dozen groups however many pages it has, so a count is a sum over groups, and
    a list merges their newest pages along one index.
    """

    host = models.ForeignKey(IndexedHost, models.DO_NOTHING, **UNCHECKED)
    status = models.TextField(choices=IndexState)
    evidence = models.TextField(choices=Evidence, blank=True)
    coverage = models.TextField(blank=True)
    cause = models.TextField(choices=Cause, blank=True)
    in_sitemap = models.BooleanField()
    orphan = models.BooleanField(help_text="Links were counted, and none leads to it.")
    changed = models.BooleanField()
    sent = models.BooleanField()
    gone = models.BooleanField()
    pages = models.IntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=[
                    *("host", "status", "evidence", "coverage", "cause"),
                    *("in_sitemap", "orphan", "changed", "sent", "gone"),
                ],
                name="one_page_group",
            )
        ]

    def __str__(self) -> str:
        return f"Group {self.pk}"


class Page(models.Model):
    """One URL of one account. Write it only through `sites.inventory.edit`.

    A new column needs a default in the database too, or must allow null. Wide columns come first,
    which spares PostgreSQL the padding between them.
    """

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    host = models.ForeignKey(IndexedHost, models.DO_NOTHING, **UNCHECKED)
    group = models.ForeignKey(PageGroup, models.DO_NOTHING, **UNCHECKED)
    digest = models.BigIntegerField()
    last_event = models.BigIntegerField(null=True, help_text="Where its history starts.")

    first_seen_at = SecondsField()
    lastmod = SecondsField(null=True, help_text="The date that a sitemap last gave it.")
    fetched_at = SecondsField(null=True, help_text="Our last look.")
    look_at = SecondsField(null=True, help_text="Our next look, if one is planned.")
    missing_since = SecondsField(null=True, help_text="The first of its answers of 404 or 410.")
    changed_at = SecondsField(null=True, help_text="Set from a change until it is sent or undone.")
    sent_at = SecondsField(null=True)
    removal_sent_at = SecondsField(null=True, help_text="Cleared when it is sent again.")
    checked_at = SecondsField(null=True, help_text="The date of the evidence for its status.")
    due_at = SecondsField(null=True, help_text="Its next inspection.")
    shown_at = SecondsField(null=True, help_text="The start of its last day in search results.")
    crawled_at = SecondsField(null=True, help_text="Google's last crawl.")

    content = models.BigIntegerField(null=True, help_text="A digest of its main content.")
    fingerprint = models.BigIntegerField(null=True, help_text="With title and structured data.")
    baseline = models.BigIntegerField(null=True, help_text="That, when last sent or first seen.")
    duplicate_of = models.BigIntegerField(null=True, help_text="A page with the same content.")

    inlinks = models.IntegerField(null=True, help_text="Pages that link to it; null if uncounted.")
    impressions = models.IntegerField(**ZERO)
    met = models.SmallIntegerField(**ZERO, help_text="Bits of `Source`.")
    outcome = models.SmallIntegerField(**ZERO, help_text="An `Outcome` of our last look.")
    http_status = models.SmallIntegerField(null=True)
    checks = models.SmallIntegerField(**ZERO, help_text="Inspections since it was last sent.")
    sends = models.SmallIntegerField(**ZERO, help_text="Since it last changed or got indexed.")
    sent_to = models.SmallIntegerField(**ZERO, help_text="Engines told since it last changed.")
    in_sitemap = models.BooleanField(**FALSE)
    gone = models.BooleanField(**FALSE)
    was_shut_out = models.BooleanField(**FALSE, help_text="By its owner, since it was last sent.")

    url = models.TextField("URL")
    cause = models.TextField(
        choices=Cause,
        blank=True,
        default=Cause.UNCHECKED.value,
        db_default=Cause.UNCHECKED.value,
        help_text="The verdict for Google. Empty if it can be indexed.",
    )
    target = models.TextField(**EMPTY, help_text="Its redirect or canonical, if another URL.")
    problem = models.TextField(**EMPTY)
    noindex_for = models.TextField(**EMPTY, help_text="Names of engines, with spaces between.")
    blocked_for = models.TextField(**EMPTY, help_text="Names of engines, with spaces between.")
    validator = models.TextField(**EMPTY, help_text="Its ETag, or else its Last-Modified.")
    status = models.TextField(
        choices=IndexState, default=IndexState.UNKNOWN.value, db_default=IndexState.UNKNOWN.value
    )
    evidence = models.TextField(**EMPTY, choices=Evidence)
    reason = models.TextField(**EMPTY, help_text="In the engine's or the provider's words.")
    coverage = models.TextField(**EMPTY, help_text="A short code for that reason, of a fixed few.")
    google_canonical = models.TextField(**EMPTY, help_text="Google's choice, if another URL.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest", "account"], name="one_page")]
        indexes = [
            models.Index(fields=["group", "id"], name="pages_by_group"),
            models.Index(
                fields=["host", "due_at", "id"],
                condition=Q(due_at__isnull=False),
                name="pages_to_inspect",
            ),
            models.Index(
                fields=["host", "look_at"],
                condition=Q(look_at__isnull=False),
                name="pages_to_fetch",
            ),
        ]

    def __str__(self) -> str:
        return self.url

    @property
    def look(self) -> Look:
        """Our last look, as far as a verdict needs it."""
        return Look(
            self.url,
            Outcome(self.outcome),
            self.http_status,
            self.target,
            self.problem,
            frozenset(self.noindex_for.split()),
            frozenset(self.blocked_for.split()),
            is_duplicate=self.duplicate_of is not None,
        )


class Happening(models.TextChoices):
    INDEXABLE = "indexable", "Found indexable"
    UNINDEXABLE = "unindexable", "Found not indexable"
    SPOILED = "spoiled", "No longer indexable"
    FIXED = "fixed", "Indexable again"
    UNCHECKED = "unchecked", "Could not be checked"
    EDITED = "edited", "Changed"
    GONE = "gone"
    LISTED = "listed", "Listed in a sitemap"
    UNLISTED = "unlisted", "No longer in a sitemap"
    SENT = "sent"
    REMOVAL_SENT = "removal_sent", "Removal notice sent"
    INDEXED = "indexed", "Found indexed"
    NOT_INDEXED = "not_indexed", "Found not indexed"
    GAINED = "gained", "Got indexed"
    LOST = "lost", "Dropped out of the index"


class PageEvent(models.Model):
    """One thing that happened to some of a host's pages at once. Never updated.

    A row for each page would be larger than the page itself. Read them through `sites.history`.
    """

    host = models.ForeignKey(IndexedHost, models.DO_NOTHING, **UNCHECKED)
    at = SecondsField()
    pages = models.IntegerField()
    kind = models.TextField(choices=Happening)
    cause = models.TextField(blank=True, help_text="A verdict's cause, or a status's coverage.")
    entries = models.BinaryField(help_text="For each page: its id, its event before, and a detail.")

    class Meta:
        indexes = [models.Index(fields=["host", "kind", "at"], name="page_events_by_kind")]

    def __str__(self) -> str:
        return self.get_kind_display()
