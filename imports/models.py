from datetime import datetime, timedelta

from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from accounts.access.visibility import Visibility
from accounts.models import Account, Charge
from core.jobs.leases import Job
from submissions.models import Batch


class Source(models.TextChoices):
    FILE = "file"
    SITEMAP = "sitemap"


class State(models.TextChoices):
    UPLOADING = "UPLOADING"
    READING = "READING"
    NEEDS_COLUMNS = "NEEDS_COLUMNS", "Choose columns"
    READY = "READY", "Ready to confirm"
    CHECKING = "CHECKING", "Checking pages"
    QUEUEING = "QUEUEING"
    QUEUED = "QUEUED", "Under way"
    CANCELLING = "CANCELLING"
    FINISHED = "FINISHED"
    CANCELLED = "CANCELLED"
    FAILED = "FAILED"
    EXPIRED = "EXPIRED"


UNCONFIRMED = (State.UPLOADING, State.READING, State.NEEDS_COLUMNS, State.READY, State.CHECKING)
RUNNING = (State.QUEUEING, State.QUEUED, State.CANCELLING)
PREVIEW_LIFE = timedelta(hours=24)


class Import(Job):
    """A list of URLs on its way from a preview to batches. Nothing is charged until `hold`."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="imports", db_index=False)
    name = models.CharField(max_length=200)
    source = models.CharField(max_length=10, choices=Source)
    origin = models.TextField(help_text="The file's name, or the address that is read.")
    hosts = models.TextField(db_default="", help_text="Those of the named key that made it.")
    state = models.CharField(max_length=13, choices=State)
    error = models.TextField(blank=True, help_text="Why it failed.")
    # The request that made it, for replays.
    idempotency_key = models.CharField(max_length=128, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True)

    upload_bytes = models.BigIntegerField(default=0)
    columns = models.JSONField(default=list, help_text="The file's columns that hold URLs.")
    chosen_columns = models.JSONField(default=list)

    # The preview. Every entry is accepted, invalid, repeated, under way or unindexable.
    entries = models.IntegerField(default=0)
    accepted = models.IntegerField(default=0)
    invalid = models.IntegerField(default=0)
    repeated = models.IntegerField(default=0)
    under_way = models.IntegerField(default=0)
    unindexable = models.IntegerField(default=0)
    stand_ins = models.IntegerField(default=0, help_text="Accepted in an unindexable one's place.")
    unchecked = models.IntegerField(default=0, help_text="Accepted, but not looked at lately.")
    keep_unindexable = models.BooleanField(default=False)
    reasons = models.JSONField(default=list, help_text="Why entries were left out, with examples.")
    sample = models.JSONField(default=list, help_text="The first accepted URLs.")
    warnings = models.JSONField(default=list)
    unit_price = models.BigIntegerField(default=0)

    # Set on confirming.
    hold = models.OneToOneField(Charge, models.PROTECT, null=True, related_name="+")
    spread_days = models.PositiveSmallIntegerField(default=1)
    check_pages = models.BooleanField(default=False)
    engines = models.IntegerField(
        default=0, help_text="As `providers.engines` counts them; 0 leaves them to routing."
    )
    offered = models.IntegerField(default=0, help_text="Accepted URLs handed to intake so far.")
    queued = models.IntegerField(default=0, help_text="Those that it took, and that were paid for.")

    due_at = models.DateTimeField(null=True, help_text="When a worker may next take it.")
    attempts = models.IntegerField(default=0, help_text="Workers that have begun to read it.")
    bookmark = models.JSONField(default=dict, help_text="Where the last slice of reading stopped.")

    created_at = models.DateTimeField(default=timezone.now)
    confirmed_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    purged = models.BooleanField(default=False, help_text="Its examples of URLs are gone.")

    visibility = Visibility("There is no such import.", is_work=True, hosts="hosts")

    class Meta:
        indexes = [
            models.Index(fields=["account", "id"], name="imports_by_account"),
            models.Index(fields=["state", "due_at"], name="imports_due"),
            models.Index(fields=["ended_at"], condition=Q(purged=False), name="imports_to_purge"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["account", "idempotency_key"],
                condition=~Q(idempotency_key=""),
                name="import_idempotency",
            ),
            models.CheckConstraint(
                condition=Q(queued__lte=F("offered"), offered__lte=F("accepted")),
                name="import_within_preview",
            ),
        ]

    @property
    def is_paused(self) -> bool:
        """What was due at once still goes out while its account is suspended."""
        waits = self.state == State.QUEUEING or (
            self.state == State.QUEUED and self.spread_days > 1
        )
        return waits and not self.account.is_active

    @property
    def is_paid(self) -> bool:
        return self.hold is not None and not self.hold.is_empty

    @property
    def waits_for_credits(self) -> bool:
        return self.state == State.QUEUEING and not self.is_paid

    def __str__(self) -> str:
        return self.name

    @property
    def cost(self) -> int:
        """The most that confirming can charge."""
        return self.accepted * self.unit_price

    @property
    def expires_at(self) -> datetime | None:
        return self.created_at + PREVIEW_LIFE if self.state in UNCONFIRMED else None

    @property
    def batches(self) -> models.QuerySet[Batch]:
        return Batch.objects.filter(charge_id=self.hold_id or 0)


class Chunk(models.Model):
    """A compressed piece of an upload, or of the accepted URLs, which any machine may need."""

    class Kind(models.TextChoices):
        UPLOAD = "upload"
        URLS = "urls"
        DOUBTS = "doubts", "URLs that our last look at them left out"
        MET = "met", "Hashes of the URLs that earlier slices of reading met"

    job = models.ForeignKey(Import, models.CASCADE, related_name="chunks", db_index=False)
    kind = models.CharField(max_length=6, choices=Kind)
    data = models.BinaryField()

    class Meta:
        indexes = [models.Index(fields=["job", "kind", "id"], name="chunks_in_order")]

    def __str__(self) -> str:
        return f"Chunk {self.pk}"
