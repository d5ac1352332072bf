from datetime import UTC, datetime

from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.access.visibility import Visibility
from accounts.models import Account
from core.db.keys import UNCHECKED
from core.jobs.leases import Job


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
    checked_at = models.DateTimeField(null=True)
    next_check_at = models.DateTimeField(default=timezone.now, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)

    visibility = Visibility("There is no such site.")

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
    indexed = models.IntegerField(default=0)
    not_indexed = models.IntegerField(default=0)
    unknown = models.IntegerField(default=0)

    class Meta:
        abstract = True

    @property
    def total(self) -> int:
        return self.indexed + self.not_indexed + self.unknown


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

    class Meta:
        db_table = "providers_indexday"
        constraints = [models.UniqueConstraint(fields=["host", "day"], name="one_index_day")]

    def __str__(self) -> str:
        return str(self.day)


class IndexRecord(models.Model):
    """What is known of one URL in the index. The purge leaves it alone."""

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    host = models.ForeignKey(IndexedHost, models.DO_NOTHING, **UNCHECKED)
    url = models.TextField("URL")
    digest = models.BigIntegerField()
    status = models.CharField(max_length=11, choices=IndexState)
    reason = models.TextField(blank=True)
    checked_at = models.DateTimeField(null=True)
    checks = models.IntegerField(help_text="Inspections since it was last submitted.")
    due_at = models.DateTimeField(null=True, help_text="Its next inspection.")

    class Meta:
        db_table = "providers_indexrecord"
        constraints = [models.UniqueConstraint(fields=["digest", "account"], name="one_record")]
        indexes = [
            models.Index(fields=["host", "status", "id"], name="records_by_status"),
            models.Index(
                fields=["host", "due_at", "id"],
                condition=Q(due_at__isnull=False),
                name="records_due",
            ),
        ]

    def __str__(self) -> str:
        return self.url
