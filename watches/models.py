from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.access.visibility import Visibility
from accounts.models import Account, NamedKey
from core.db.keys import UNCHECKED
from core.jobs.leases import Job
from submissions.models import Batch


class CapPeriod(models.TextChoices):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


class Watch(Job):
    """A sitemap that is read on a schedule, and whose new and changed URLs are submitted."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="watches", db_index=False)
    key = models.ForeignKey(NamedKey, models.DO_NOTHING, null=True, editable=False, **UNCHECKED)
    url = models.TextField("address")
    name = models.CharField(max_length=200)
    interval_minutes = models.IntegerField(default=24 * 60)
    spending_cap = models.BigIntegerField(default=500_00)
    cap_period = models.CharField(max_length=5, choices=CapPeriod, default=CapPeriod.MONTH)
    submit_existing = models.BooleanField(default=False, help_text="It takes no baseline.")
    submit_changed = models.BooleanField(default=True)
    check_pages = models.BooleanField(default=False)
    engines = models.IntegerField(
        default=0, help_text="As `providers.engines` counts them; 0 leaves them to routing."
    )
    paused = models.BooleanField(default=False)

    known = models.IntegerField(default=0, help_text="Every URL that it has ever listed.")
    held = models.IntegerField(default=0, help_text="Those that wait to be submitted.")
    held_bytes = models.BigIntegerField(default=0, help_text="The length of those URLs.")
    held_reason = models.TextField(blank=True)
    error = models.TextField(blank=True, help_text="Why the last round could not read everything.")
    failing_since = models.DateTimeField(null=True)
    checked_at = models.DateTimeField(null=True)

    due_at = models.DateTimeField(null=True, help_text="When a worker may next take it.")
    running = models.BooleanField(default=False)
    run_again = models.BooleanField(default=False, help_text="Asked for during this round.")
    created_at = models.DateTimeField(default=timezone.now)
    deleted_at = models.DateTimeField(null=True, help_text="The purge takes its URLs in pieces.")

    visibility = Visibility("There is no such watch.", kept=Q(deleted_at=None), url="url")

    class Meta:
        db_table = "imports_watch"
        verbose_name_plural = "watches"
        indexes = [
            models.Index(fields=["account", "id"], name="watches_by_account"),
            models.Index(fields=["due_at"], name="watches_due"),
        ]
        constraints = [
            models.CheckConstraint(
                condition=Q(held__gte=0, spending_cap__gte=0), name="watch_not_negative"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def status(self) -> str:
        if self.paused or not self.account.is_active:
            return "PAUSED"
        return "FAILING" if self.error else "ACTIVE"

    @property
    def checking(self) -> bool:
        return self.running or (self.due_at is not None and self.due_at <= timezone.now())


class WatchedSitemap(models.Model):
    """One file of a watch. Its version is stored only after all its URLs are."""

    watch = models.ForeignKey(Watch, models.CASCADE, related_name="sitemaps", db_index=False)
    url = models.TextField("address")
    version = models.JSONField(default=list)
    children = models.JSONField(default=list)
    pages = models.IntegerField(default=0)
    owes_baseline = models.BooleanField(
        default=False, help_text="It was there at the start, and has not been read whole yet."
    )

    class Meta:
        db_table = "imports_watchedsitemap"
        constraints = [models.UniqueConstraint(fields=["watch", "url"], name="one_watched_sitemap")]

    def __str__(self) -> str:
        return self.url


class Waiting(models.IntegerChoices):
    """In the order of their claim on the cap."""

    NEW = 1
    CHANGED = 2


class WatchedUrl(models.Model):
    """Kept when the URL leaves the sitemap, so that its return is no news."""

    watch = models.ForeignKey(Watch, models.DO_NOTHING, **UNCHECKED)
    url_hash = models.BigIntegerField()
    current_until = models.BigIntegerField(help_text="A later lastmod, in seconds, is a change.")
    # These are set only while it waits to be submitted.
    waiting = models.SmallIntegerField(choices=Waiting, null=True)
    waiting_since = models.DateTimeField(null=True)
    url = models.TextField("URL", blank=True)

    class Meta:
        db_table = "imports_watchedurl"
        verbose_name = "watched URL"
        indexes = [
            models.Index(
                fields=["watch", "waiting", "waiting_since", "id"],
                condition=Q(waiting__isnull=False),
                name="watched_in_turn",
            ),
            models.Index(
                fields=["watch", "id"], condition=Q(waiting__isnull=False), name="watched_held"
            ),
        ]
        constraints = [
            models.UniqueConstraint(fields=["watch", "url_hash"], name="one_watched_url")
        ]

    def __str__(self) -> str:
        return self.url


class Outcome(models.TextChoices):
    RUNNING = "RUNNING"
    COMPLETED = "COMPLETED"
    PARTIAL = "PARTIAL"
    FAILED = "FAILED"


class Round(models.Model):
    watch = models.ForeignKey(Watch, models.CASCADE, related_name="rounds", db_index=False)
    status = models.CharField(max_length=9, choices=Outcome, default=Outcome.RUNNING)
    attempts = models.IntegerField(default=0, help_text="Workers that have begun it.")
    bookmark = models.JSONField(default=dict, help_text="Where its last slice stopped.")
    listed = models.IntegerField(default=0, help_text="Entries in the sitemaps that were read.")
    baseline = models.IntegerField(default=0, help_text="URLs that were only noted.")
    new = models.IntegerField(default=0)
    changed = models.IntegerField(default=0)
    submitted = models.IntegerField(default=0)
    skipped = models.IntegerField(default=0, help_text="Under way already, so free.")
    held = models.IntegerField(default=0)
    error = models.TextField(blank=True)
    warnings = models.JSONField(default=list)
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "imports_round"
        indexes = [
            models.Index(fields=["watch", "id"], name="rounds_by_watch"),
            models.Index(fields=["ended_at"], name="rounds_by_end"),
        ]

    def __str__(self) -> str:
        return f"Round {self.pk}"


class WatchBatch(models.Model):
    """The cap is counted from these, so refunds give room back."""

    batch = models.OneToOneField(Batch, models.PROTECT, primary_key=True, related_name="of_watch")
    watch = models.ForeignKey(Watch, models.CASCADE, related_name="batches", db_index=False)
    round = models.ForeignKey(Round, models.SET_NULL, null=True, related_name="batches")
    created_at = models.DateTimeField()

    class Meta:
        db_table = "imports_watchbatch"
        indexes = [models.Index(fields=["watch", "created_at"], name="batches_by_watch")]

    def __str__(self) -> str:
        return f"Batch {self.pk}"
