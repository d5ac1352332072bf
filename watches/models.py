from functools import cached_property

from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.access.visibility import Visibility
from accounts.models import Account, NamedKey
from core.db.fields import SecondsField
from core.db.keys import UNCHECKED
from core.jobs.leases import Job
from sites.models import IndexedHost, Site
from submissions.models import Batch


class CapPeriod(models.TextChoices):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


class Watch(Job):
    """A standing order. It reads a sitemap on a schedule, and submits what is new or changed.

    One with a `site` is that site's monitoring, which also follows links and looks at every page.
    Its cap is the autopilot's budget, and with none it submits nothing.
    """

    account = models.ForeignKey(Account, models.PROTECT, related_name="watches", db_index=False)
    key = models.ForeignKey(NamedKey, models.DO_NOTHING, null=True, editable=False, **UNCHECKED)
    site = models.OneToOneField(Site, models.SET_NULL, null=True, related_name="monitoring")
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
    fetch_budget = models.IntegerField(default=2000, help_text="Routine looks at pages, a day.")
    include_patterns = models.JSONField(default=list)
    exclude_patterns = models.JSONField(default=list)
    send_removals = models.BooleanField(default=False)
    changes_since = SecondsField(default=timezone.now, help_text="Earlier changes are no news.")

    known = models.IntegerField(default=0, help_text="Every URL that it has ever listed.")
    held = models.IntegerField(default=0, help_text="Those that wait to be submitted.")
    held_bytes = models.BigIntegerField(default=0, help_text="The length of its stored URLs.")
    held_reason = models.TextField(blank=True)
    needs_credits = models.BigIntegerField(
        default=0, help_text="A balance that would let it go on."
    )
    send_error = models.TextField(
        blank=True, help_text="Why a URL that is to be sent again failed."
    )
    error = models.TextField(blank=True, help_text="Why the last round could not read everything.")
    failing_since = models.DateTimeField(null=True)
    checked_at = models.DateTimeField(null=True)
    looks = models.IntegerField(default=0, help_text="Routine ones, on the day `looks_day`.")
    looks_day = models.DateField(null=True)
    look_again = models.BooleanField(default=False, help_text="The owner asked for a check.")
    surveyed = models.BooleanField(default=False, help_text="A link to an unknown page is news.")
    counting_links = models.BooleanField(default=False)
    links_counted_at = models.DateTimeField(null=True)

    due_at = models.DateTimeField(null=True, help_text="When a worker may next take it.")
    running = models.BooleanField(default=False)
    run_again = models.BooleanField(default=False, help_text="Asked for during this round.")
    created_at = models.DateTimeField(default=timezone.now)
    deleted_at = models.DateTimeField(null=True, help_text="The purge takes its URLs in pieces.")
    removed_host = models.TextField(blank=True, help_text="Its site's, once that is removed.")

    visibility = Visibility(
        "There is no such watch.", kept=Q(deleted_at=None, site=None), url="url"
    )

    class Meta:
        db_table = "imports_watch"
        verbose_name_plural = "watches"
        indexes = [
            models.Index(fields=["account", "id"], name="watches_by_account"),
            models.Index(fields=["due_at"], name="watches_due"),
            models.Index(
                fields=["account"],
                condition=Q(needs_credits__gt=0),
                name="watches_short_of_credits",
            ),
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
        return "FAILING" if self.error or self.send_error else "ACTIVE"

    @cached_property
    def host_id(self) -> int:
        """Where the inventory keeps the pages of its site."""
        host = self.site.host if self.site else ""
        return IndexedHost.objects.get_or_create(account_id=self.account_id, host=host)[0].pk

    @property
    def sends(self) -> bool:
        return self.site_id is None or self.spending_cap > 0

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
    listed = models.BinaryField(default=b"", help_text="The digests of its pages, in order.")
    departed = models.BinaryField(default=b"", help_text="Those that left it during this round.")
    owes_baseline = models.BooleanField(
        default=False, help_text="It was there at the start, and has not been read whole yet."
    )

    class Meta:
        db_table = "imports_watchedsitemap"
        constraints = [models.UniqueConstraint(fields=["watch", "url"], name="one_watched_sitemap")]

    def __str__(self) -> str:
        return self.url


class Waiting(models.IntegerChoices):
    """Why a URL is to be sent."""

    NEW = 1
    CHANGED = 2
    DATED = 3, "Changed"  # By its date, with no content to compare.
    DROPPED = 4, "Dropped out"
    UNINDEXED = 5, "Not indexed"
    GONE = 6

    @property
    def code(self) -> str:
        return self.label.lower().replace(" ", "_")


BY_GOOGLES_STATUS = (Waiting.DROPPED, Waiting.UNINDEXED)


class Stage(models.IntegerChoices):
    """Where a waiting URL stands. Up to `FAILED`, it counts as held."""

    FOUND = 1  # In this round, which may yet turn out to be a jump.
    READY = 2
    ASKING = 3  # Part of a jump.
    DELAYED = 4  # Until `not_before`.
    FAILED = 5  # It was sent in vain, and goes again at `not_before`.
    SENT = 6
    LEFT_OUT = 7  # Until the page can be indexed.
    WITHDRAWN = 8  # Until a sitemap lists it again.
    DISMISSED = 9  # Kept, where the reason would otherwise be found again.


class WatchedUrl(models.Model):
    """What one standing order has to do with one URL. Write it through `watches.queue.entries`.

    A watch keeps a row when the URL leaves the sitemap, so that its return is no news. Monitoring
    remembers through the site's pages, and has a row only while there is something to send.
    """

    watch = models.ForeignKey(Watch, models.DO_NOTHING, **UNCHECKED)
    url_hash = models.BigIntegerField()
    current_until = models.BigIntegerField(help_text="A later lastmod, in seconds, has moved.")
    dated = models.BooleanField(default=True, db_default=True)
    passed = models.BigIntegerField(null=True, help_text="A fingerprint that is dealt with.")
    look_at = SecondsField(null=True)
    url = models.TextField("URL", blank=True, help_text="Only while it waits, or has a look ahead.")
    # These are set only while it waits.
    waiting = models.SmallIntegerField(choices=Waiting, null=True)
    waiting_since = models.DateTimeField(null=True)
    stage = models.SmallIntegerField(choices=Stage, default=Stage.READY.value, db_default=2)
    rank = models.IntegerField(default=0, db_default=0, help_text="The lowest goes first.")
    tries = models.SmallIntegerField(default=0, db_default=0)
    not_before = SecondsField(null=True)
    looked_in = models.BigIntegerField(null=True, help_text="The round that last checked it.")
    submission = models.BigIntegerField(null=True, help_text="The one that it is sent as.")
    note = models.TextField(blank=True, default="", db_default="", help_text="What is in its way.")

    class Meta:
        db_table = "imports_watchedurl"
        verbose_name = "watched URL"
        indexes = [
            models.Index(
                fields=["watch", "stage", "rank", "waiting_since", "id"],
                condition=Q(waiting__isnull=False),
                name="watched_in_turn",
            ),
            models.Index(
                fields=["watch", "id"], condition=Q(waiting__isnull=False), name="watched_held"
            ),
            models.Index(
                fields=["watch", "look_at"],
                condition=Q(look_at__isnull=False),
                name="watched_to_fetch",
            ),
        ]
        constraints = [
            models.UniqueConstraint(fields=["watch", "url_hash"], name="one_watched_url")
        ]

    def __str__(self) -> str:
        return self.url

    @property
    def is_held(self) -> bool:
        return self.waiting is not None and self.stage <= Stage.FAILED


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
    moved = models.IntegerField(default=0, help_text="Entries with a later date.")
    looked = models.IntegerField(default=0, help_text="Pages that were fetched.")
    accepted = models.IntegerField(default=0, help_text="News that was no jump, or was released.")
    left_out = models.IntegerField(default=0, help_text="News that could not be indexed.")
    withdrawn = models.IntegerField(default=0, help_text="Waiting URLs that left the sitemaps.")
    submitted = models.IntegerField(default=0)
    skipped = models.IntegerField(default=0, help_text="Under way already, so free.")
    held = models.IntegerField(default=0)
    error = models.TextField(blank=True)
    warnings = models.JSONField(default=list)
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    # These are set only in a round that a program has ordered.
    max_cost = models.BigIntegerField(null=True, help_text="It takes the place of the cap.")
    dry_run = models.BooleanField(default=False, db_default=False)
    idempotency_key = models.CharField(max_length=128, blank=True, default="", db_default="")
    ready = models.IntegerField(default=0, db_default=0, help_text="URLs that it had to send.")
    ready_cost = models.BigIntegerField(default=0, db_default=0)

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
    under_way = models.BooleanField(default=False)

    class Meta:
        db_table = "imports_watchbatch"
        indexes = [
            models.Index(fields=["watch", "created_at"], name="batches_by_watch"),
            models.Index(fields=["batch"], condition=Q(under_way=True), name="watch_batches_open"),
        ]

    def __str__(self) -> str:
        return f"Batch {self.pk}"


class Trouble(models.TextChoices):
    JUMP = "jump", "Far more new or changed pages than usual"
    DATES = "dates", "Nearly all dates moved together"
    SITEMAP = "sitemap", "A sitemap cannot be read"
    DOWN = "down", "The site does not answer"
    NOINDEX = "noindex", "The site is marked noindex"
    BLOCKED = "blocked", "robots.txt blocks the site"
    UNPROVED = "unproved", "The proof of the site has lapsed"


QUESTIONS = (Trouble.JUMP, Trouble.DATES)


class Ending(models.TextChoices):
    OVER = "over"
    RELEASED = "released"
    DROPPED = "dropped"


class Incident(models.Model):
    """Something that the owner should hear of once, from when a round found it until it ended."""

    watch = models.ForeignKey(Watch, models.CASCADE, related_name="incidents", db_index=False)
    kind = models.CharField(max_length=10, choices=Trouble)
    message = models.TextField()
    pages = models.IntegerField(default=0, help_text="How many it touched when last seen.")
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    ending = models.CharField(max_length=8, choices=Ending, blank=True)

    class Meta:
        indexes = [models.Index(fields=["watch", "id"], name="incidents_by_watch")]
        constraints = [
            models.UniqueConstraint(
                fields=["watch", "kind"], condition=Q(ended_at=None), name="one_open_incident"
            )
        ]

    def __str__(self) -> str:
        return self.message


class LinkCount(models.Model):
    """The pages so far that link to one page, while a site's links are being counted."""

    watch = models.ForeignKey(Watch, models.DO_NOTHING, **UNCHECKED)
    digest = models.BigIntegerField()
    pages = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["watch", "digest"], name="one_link_count")]

    def __str__(self) -> str:
        return str(self.pages)
