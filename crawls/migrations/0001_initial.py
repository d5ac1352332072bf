import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import crawls.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Crawl",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "public_id",
                    models.CharField(
                        default=crawls.models.new_public_id,
                        max_length=28,
                        unique=True,
                        verbose_name="ID",
                    ),
                ),
                ("idempotency_digest", models.CharField(blank=True, max_length=64)),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("url", models.TextField(verbose_name="start URL")),
                ("depth", models.IntegerField()),
                ("max_items", models.IntegerField()),
                ("max_pages", models.IntegerField()),
                ("include_patterns", models.JSONField(default=list)),
                ("exclude_patterns", models.JSONField(default=list)),
                ("follow_patterns", models.JSONField(default=list)),
                ("discovery", models.JSONField(default=list)),
                (
                    "output_format",
                    models.CharField(
                        blank=True,
                        choices=[("html", "HTML"), ("markdown", "Markdown")],
                        max_length=10,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("completed", "Completed"),
                            ("stopped", "Stopped"),
                            ("failed", "Failed"),
                        ],
                        default="running",
                        max_length=10,
                    ),
                ),
                (
                    "stop_reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("max_items", "Max Items"),
                            ("max_pages", "Max Pages"),
                            ("user", "User"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "error_code",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("seed_unreachable", "Seed Unreachable"),
                            ("no_items_found", "No Items Found"),
                            ("insufficient_credits", "Insufficient Credits"),
                            ("internal_error", "Internal Error"),
                        ],
                        max_length=24,
                    ),
                ),
                ("error_detail", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                (
                    "expired",
                    models.BooleanField(default=False, help_text="The purge is deleting it."),
                ),
                ("sitemap_warnings", models.JSONField(default=list)),
                ("links_stored", models.IntegerField(default=1)),
                ("items_found", models.IntegerField(default=0)),
                ("duplicates_removed", models.BigIntegerField(default=0)),
                ("pages_waiting", models.IntegerField(default=1)),
                ("pages_fetched", models.IntegerField(default=0)),
                ("pages_failed", models.IntegerField(default=0)),
                ("pages_billed", models.IntegerField(default=0)),
                (
                    "pages_held",
                    models.IntegerField(help_text="Pages that credits were set aside for."),
                ),
                (
                    "due_at",
                    models.DateTimeField(
                        blank=True,
                        help_text="When a worker may next take it. Empty once it is final.",
                        null=True,
                    ),
                ),
                (
                    "lease",
                    models.CharField(
                        blank=True, help_text="Names the worker that has it.", max_length=16
                    ),
                ),
                (
                    "false_starts",
                    models.IntegerField(default=0, help_text="Slices in a row that saved nothing."),
                ),
                (
                    "notes",
                    models.JSONField(default=dict, help_text="What one slice leaves for the next."),
                ),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="crawls",
                        to="accounts.account",
                    ),
                ),
                (
                    "charge",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="crawl",
                        to="accounts.charge",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Host",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("shares", models.JSONField(default=list)),
                ("resume_at", models.FloatField(default=0, help_text="Seconds since the epoch.")),
                ("used_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Content",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "crawl",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("number", models.IntegerField()),
                ("body", models.BinaryField(help_text="UTF-8, compressed with Zstandard.")),
                (
                    "crawl",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="crawls.crawl",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Found",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "crawl",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("number", models.IntegerField()),
                ("depth", models.IntegerField()),
                ("parent", models.IntegerField(null=True)),
                (
                    "plan",
                    models.SmallIntegerField(
                        choices=[
                            (0, "Open"),
                            (1, "Not opened: at the depth limit"),
                            (2, "Not opened: a file"),
                            (3, "Not opened: robots.txt forbids it"),
                        ]
                    ),
                ),
                (
                    "kept",
                    models.BooleanField(help_text="It is a result, not only a way to results."),
                ),
                ("url", models.TextField()),
                (
                    "crawl",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="crawls.crawl",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Visit",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "crawl",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("number", models.IntegerField()),
                (
                    "outcome",
                    models.SmallIntegerField(
                        choices=[
                            (0, "Loaded"),
                            (1, "Missing"),
                            (2, "Failed"),
                            (3, "Led Away"),
                            (4, "Disallowed"),
                        ]
                    ),
                ),
                ("http_status", models.SmallIntegerField(null=True)),
                ("noindex", models.BooleanField()),
                ("has_content", models.BooleanField()),
                ("problem", models.TextField()),
                ("redirected_to", models.TextField()),
                ("media_type", models.TextField()),
                ("title", models.TextField()),
                ("canonical", models.TextField()),
                (
                    "targets",
                    models.BinaryField(help_text="The numbers of the found URLs that it links to."),
                ),
                (
                    "crawl",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="crawls.crawl",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Handover",
            fields=[
                (
                    "crawl",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="handover",
                        serialize=False,
                        to="crawls.crawl",
                    ),
                ),
                ("planned", models.IntegerField()),
                ("offered", models.IntegerField(default=0)),
                ("submitted", models.IntegerField(default=0)),
                ("left_out", models.JSONField(help_text="Counts by reason.")),
                ("batch_ids", models.JSONField(default=list)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "due_at",
                    models.DateTimeField(
                        db_index=True, help_text="Empty once it is done.", null=True
                    ),
                ),
                (
                    "urls",
                    models.BinaryField(
                        help_text="One a line, compressed. Emptied once it is done."
                    ),
                ),
                (
                    "charge",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="handover",
                        to="accounts.charge",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="crawl",
            index=models.Index(fields=["account", "id"], name="crawls_by_account"),
        ),
        migrations.AddIndex(
            model_name="crawl",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="due_crawls"
            ),
        ),
        migrations.AddIndex(
            model_name="crawl",
            index=models.Index(fields=["finished_at"], name="crawls_by_end"),
        ),
        migrations.AddConstraint(
            model_name="crawl",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_digest__gt", "")),
                fields=("account", "idempotency_digest"),
                name="one_crawl_for_a_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="crawl",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("items_found__lte", models.F("max_items")),
                    ("pages_billed__lte", models.F("pages_held")),
                    ("pages_fetched__lte", models.F("max_pages")),
                ),
                name="crawl_within_limits",
            ),
        ),
    ]
