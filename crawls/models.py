import secrets

from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from accounts.access.visibility import Visibility
from accounts.models import Account, Charge
from core.jobs.leases import Job
from crawls.errors import CrawlNotFound
from fetching.rendering.modes import Render

_ID_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def new_public_id() -> str:
    return "c_" + "".join(secrets.choice(_ID_ALPHABET) for _ in range(26))


class Status(models.TextChoices):
    RUNNING = "running"
    COMPLETED = "completed"
    STOPPED = "stopped"
    FAILED = "failed"


class StopReason(models.TextChoices):
    MAX_ITEMS = "max_items"
    MAX_PAGES = "max_pages"
    MAX_COST = "max_cost"
    USER = "user"


class ErrorCode(models.TextChoices):
    SEED_UNREACHABLE = "seed_unreachable"
    NO_ITEMS_FOUND = "no_items_found"
    INSUFFICIENT_CREDITS = "insufficient_credits"
    INTERNAL_ERROR = "internal_error"


class OutputFormat(models.TextChoices):
    HTML = "html", "HTML"
    MARKDOWN = "markdown"


class Crawl(Job):
    public_id = models.CharField("ID", max_length=28, unique=True, default=new_public_id)
    account = models.ForeignKey(Account, models.PROTECT, related_name="crawls", db_index=False)
    idempotency_digest = models.CharField(max_length=64, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True)

    url = models.TextField("start URL")
    host = models.TextField(db_default="", help_text="It keeps to this and its subdomains.")
    depth = models.IntegerField()
    max_items = models.IntegerField()
    max_pages = models.IntegerField()
    include_patterns = models.JSONField(default=list)
    exclude_patterns = models.JSONField(default=list)
    follow_patterns = models.JSONField(default=list)
    discovery = models.JSONField(default=list)
    output_format = models.CharField(max_length=10, choices=OutputFormat, blank=True)
    render = models.CharField(max_length=10, choices=Render, default=Render.AUTO.value)
    main_content = models.BooleanField(default=False)
    include_start = models.BooleanField(default=False)
    max_cost = models.BigIntegerField(null=True, blank=True, help_text="In hundredths.")

    status = models.CharField(max_length=10, choices=Status, default=Status.RUNNING)
    stop_reason = models.CharField(max_length=10, choices=StopReason, blank=True)
    error_code = models.CharField(max_length=24, choices=ErrorCode, blank=True)
    error_detail = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)
    expired = models.BooleanField(default=False, help_text="The purge is deleting it.")

    sitemap_warnings = models.JSONField(default=list)
    links_stored = models.IntegerField(default=1)
    items_found = models.IntegerField(default=0)
    duplicates_removed = models.BigIntegerField(default=0)
    pages_waiting = models.IntegerField(default=1)
    pages_fetched = models.IntegerField(default=0)
    pages_failed = models.IntegerField(default=0)
    pages_billed = models.IntegerField(default=0)
    pages_held = models.IntegerField(help_text="Pages that credits were set aside for.")
    pages_rendered = models.IntegerField(default=0, help_text="Those of the billed pages.")
    render_surcharge = models.BigIntegerField(
        default=0, help_text="A rendered page's price less a plain one's, in hundredths."
    )
    surcharges_held = models.IntegerField(default=0, help_text="How many were set aside.")
    charge = models.OneToOneField(Charge, models.PROTECT, related_name="crawl")

    due_at = models.DateTimeField(
        null=True, blank=True, help_text="When a worker may next take it. Empty once it is final."
    )
    false_starts = models.IntegerField(default=0, help_text="Slices in a row that saved nothing.")
    notes = models.JSONField(
        default=dict, help_text="What one slice leaves for the next. At the end, only robots.txt."
    )
    record_at = models.DateTimeField(
        null=True, blank=True, help_text="Set while its pages are being added to the inventory."
    )
    recorded = models.IntegerField(db_default=0, default=0, help_text="The next URL to add.")

    visibility = Visibility(
        "This account has no crawl with that ID. Ended crawls are purged in time.",
        is_work=True,
        kept=Q(expired=False),
        refusal=CrawlNotFound,
        hosts="host",
    )

    class Meta:
        indexes = [
            models.Index(fields=["account", "id"], name="crawls_by_account"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_crawls"),
            models.Index(fields=["finished_at"], name="crawls_by_end"),
            models.Index(
                fields=["record_at"], condition=Q(record_at__isnull=False), name="crawls_to_record"
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["account", "idempotency_digest"],
                condition=Q(idempotency_digest__gt=""),
                name="one_crawl_for_a_key",
            ),
            models.CheckConstraint(
                condition=Q(
                    pages_billed__lte=F("pages_held"),
                    pages_fetched__lte=F("max_pages"),
                    items_found__lte=F("max_items"),
                ),
                name="crawl_within_limits",
            ),
        ]

    def __str__(self) -> str:
        return self.public_id

    @property
    def cost(self) -> int:
        return self.pages_billed * self.charge.unit_price + self.surcharges

    @property
    def surcharges(self) -> int:
        return self.pages_rendered * self.render_surcharge

    @property
    def is_paused(self) -> bool:
        return self.status == Status.RUNNING and not self.account.is_active

    @property
    def is_final(self) -> bool:
        """False for a while after a stop, until the pages that were open have been read."""
        return self.due_at is None


class Plan(models.IntegerChoices):
    OPEN = 0
    TOO_DEEP = 1, "Not opened: at the depth limit"
    FILE = 2, "Not opened: a file"
    DISALLOWED = 3, "Not opened: robots.txt forbids it"
    SPARE = 4, "Not opened: another spelling of a page"


class Found(models.Model):
    """A URL that a crawl met, numbered in order from the start URL's 0. Never updated."""

    pk = models.CompositePrimaryKey("crawl", "number")
    crawl = models.ForeignKey(Crawl, models.DO_NOTHING, related_name="+", db_index=False)
    number = models.IntegerField()
    depth = models.IntegerField()
    parent = models.IntegerField(null=True)
    plan = models.SmallIntegerField(choices=Plan)
    kept = models.BooleanField(help_text="It is a result, not only a way to results.")
    url = models.TextField()

    def __str__(self) -> str:
        return self.url


class Outcome(models.IntegerChoices):
    LOADED = 0
    MISSING = 1  # 404 or 410.
    FAILED = 2
    LED_AWAY = 3  # It redirects to where the crawl may not follow.
    DISALLOWED = 4  # Never requested, so it is no page.
    UNRENDERED = 5  # It needs a browser, and there was none or it failed there.
    FILE_FOUND = 6  # A file is only checked, which is free and is no page.
    FILE_BROKEN = 7


BILLED = (Outcome.LOADED, Outcome.MISSING)
BROKEN = (Outcome.MISSING, Outcome.FAILED, Outcome.FILE_BROKEN)
NOT_LOADED = (Outcome.MISSING, Outcome.FAILED, Outcome.LED_AWAY, Outcome.UNRENDERED)


class Visit(models.Model):
    """What came of opening a found URL. Its key is what bills a page only once."""

    pk = models.CompositePrimaryKey("crawl", "number")
    crawl = models.ForeignKey(Crawl, models.DO_NOTHING, related_name="+", db_index=False)
    number = models.IntegerField()
    outcome = models.SmallIntegerField(choices=Outcome)
    http_status = models.SmallIntegerField(null=True)
    noindex = models.BooleanField()
    rendered = models.BooleanField(db_default=False)
    has_content = models.BooleanField()
    problem = models.TextField()
    redirected_to = models.TextField()
    media_type = models.TextField()
    title = models.TextField()
    canonical = models.TextField()
    # Of the URL that answered, as a `sites.looks.Look` has them.
    seen_as = models.SmallIntegerField(db_default=0)
    points_to = models.TextField(db_default="")
    noindex_for = models.TextField(db_default="")
    targets = models.BinaryField(help_text="The numbers of the found URLs that it links to.")

    def __str__(self) -> str:
        return f"Visit {self.number}"


class Content(models.Model):
    pk = models.CompositePrimaryKey("crawl", "number")
    crawl = models.ForeignKey(Crawl, models.DO_NOTHING, related_name="+", db_index=False)
    number = models.IntegerField()
    body = models.BinaryField(help_text="UTF-8, compressed with Zstandard.")

    def __str__(self) -> str:
        return f"Content {self.number}"


class CrawlSubmission(Job):
    """A crawl's pages on their way into intake, paid from a hold. It only rolls forward."""

    crawl = models.OneToOneField(Crawl, models.CASCADE, primary_key=True, related_name="submission")
    charge = models.OneToOneField(Charge, models.PROTECT, related_name="crawl_submission")
    planned = models.IntegerField()
    unchecked = models.IntegerField(default=0, help_text="The last of those get a page check.")
    stand_ins = models.IntegerField(default=0, help_text="Those sent in another URL's place.")
    engines = models.IntegerField(
        default=0, help_text="As `providers.engines` counts them; 0 leaves them to routing."
    )
    offered = models.IntegerField(default=0)
    submitted = models.IntegerField(default=0)
    left_out = models.JSONField(help_text="Counts by reason.")
    examples = models.JSONField(default=list, help_text="Of what was left out.")
    batch_ids = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(null=True, db_index=True, help_text="Empty once it is done.")
    urls = models.BinaryField(help_text="One a line, compressed. Emptied once it is done.")

    class Meta:
        db_table = "crawls_handover"

    @property
    def waits_for_credits(self) -> bool:
        return self.charge.is_open and self.charge.is_empty

    def __str__(self) -> str:
        return f"Submission of crawl {self.pk}"


class PaidScrape(models.Model):
    """A scrape that was charged under an idempotency key. Its page is not kept."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    idempotency_digest = models.CharField(max_length=64)
    fingerprint = models.CharField(max_length=64)
    cost = models.BigIntegerField()
    repeats = models.SmallIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["account", "idempotency_digest"], name="one_scrape_for_a_key"
            )
        ]

    def __str__(self) -> str:
        return f"Scrape {self.pk}"
