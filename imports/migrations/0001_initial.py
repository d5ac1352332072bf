import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("submissions", "0001_initial"),
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Import",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "source",
                    models.CharField(
                        choices=[("file", "File"), ("sitemap", "Sitemap")], max_length=10
                    ),
                ),
                (
                    "origin",
                    models.TextField(help_text="The file's name, or the address that is read."),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("UPLOADING", "Uploading"),
                            ("READING", "Reading"),
                            ("NEEDS_COLUMNS", "Choose columns"),
                            ("READY", "Ready to confirm"),
                            ("QUEUEING", "Queueing"),
                            ("QUEUED", "Under way"),
                            ("CANCELLING", "Cancelling"),
                            ("FINISHED", "Finished"),
                            ("CANCELLED", "Cancelled"),
                            ("FAILED", "Failed"),
                            ("EXPIRED", "Expired"),
                        ],
                        max_length=13,
                    ),
                ),
                ("error", models.TextField(blank=True, help_text="Why it failed.")),
                ("idempotency_key", models.CharField(blank=True, max_length=128)),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("upload_bytes", models.BigIntegerField(default=0)),
                (
                    "columns",
                    models.JSONField(default=list, help_text="The file's columns that hold URLs."),
                ),
                ("chosen_columns", models.JSONField(default=list)),
                ("entries", models.IntegerField(default=0)),
                ("accepted", models.IntegerField(default=0)),
                ("invalid", models.IntegerField(default=0)),
                ("repeated", models.IntegerField(default=0)),
                ("under_way", models.IntegerField(default=0)),
                (
                    "reasons",
                    models.JSONField(
                        default=list, help_text="Why entries were left out, with examples."
                    ),
                ),
                ("sample", models.JSONField(default=list, help_text="The first accepted URLs.")),
                ("warnings", models.JSONField(default=list)),
                ("unit_price", models.BigIntegerField(default=0)),
                ("spread_days", models.PositiveSmallIntegerField(default=1)),
                ("check_pages", models.BooleanField(default=False)),
                (
                    "offered",
                    models.IntegerField(
                        default=0, help_text="Accepted URLs handed to intake so far."
                    ),
                ),
                (
                    "queued",
                    models.IntegerField(
                        default=0, help_text="Those that it took, and that were paid for."
                    ),
                ),
                (
                    "lease",
                    models.IntegerField(
                        default=0, help_text="Rises whenever the job changes hands."
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(help_text="When a worker may next take it.", null=True),
                ),
                (
                    "attempts",
                    models.IntegerField(default=0, help_text="Workers that have begun to read it."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("confirmed_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "purged",
                    models.BooleanField(default=False, help_text="Its examples of URLs are gone."),
                ),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="imports",
                        to="accounts.account",
                    ),
                ),
                (
                    "hold",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.charge",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Chunk",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("upload", "Upload"), ("urls", "Urls")], max_length=6
                    ),
                ),
                ("data", models.BinaryField()),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="chunks",
                        to="imports.import",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PageCheck",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "resting",
                    models.JSONField(
                        default=dict, help_text="Origins to leave alone, and until when."
                    ),
                ),
                (
                    "failures",
                    models.JSONField(
                        default=dict, help_text="Rows that did not load, and how often."
                    ),
                ),
                (
                    "lease",
                    models.IntegerField(
                        default=0, help_text="Rises whenever the job changes hands."
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now,
                        help_text="When a worker may next take it.",
                    ),
                ),
                (
                    "account",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Watch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("url", models.TextField(verbose_name="address")),
                ("name", models.CharField(max_length=200)),
                ("interval_minutes", models.IntegerField(default=1440)),
                ("spending_cap", models.BigIntegerField(default=50000)),
                (
                    "cap_period",
                    models.CharField(
                        choices=[("day", "Day"), ("week", "Week"), ("month", "Month")],
                        default="month",
                        max_length=5,
                    ),
                ),
                (
                    "submit_existing",
                    models.BooleanField(default=False, help_text="It takes no baseline."),
                ),
                ("submit_changed", models.BooleanField(default=True)),
                ("check_pages", models.BooleanField(default=False)),
                ("paused", models.BooleanField(default=False)),
                (
                    "known",
                    models.IntegerField(default=0, help_text="Every URL that it has ever listed."),
                ),
                (
                    "held",
                    models.IntegerField(default=0, help_text="Those that wait to be submitted."),
                ),
                ("held_reason", models.TextField(blank=True)),
                (
                    "error",
                    models.TextField(
                        blank=True, help_text="Why the last round could not read everything."
                    ),
                ),
                ("failing_since", models.DateTimeField(null=True)),
                ("checked_at", models.DateTimeField(null=True)),
                (
                    "lease",
                    models.IntegerField(
                        default=0, help_text="Rises whenever the watch changes hands."
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(help_text="When a worker may next take it.", null=True),
                ),
                ("running", models.BooleanField(default=False)),
                (
                    "run_again",
                    models.BooleanField(default=False, help_text="Asked for during this round."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "deleted_at",
                    models.DateTimeField(
                        help_text="The purge takes its URLs in pieces.", null=True
                    ),
                ),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="watches",
                        to="accounts.account",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "watches",
            },
        ),
        migrations.CreateModel(
            name="Round",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("RUNNING", "Running"),
                            ("COMPLETED", "Completed"),
                            ("PARTIAL", "Partial"),
                            ("FAILED", "Failed"),
                        ],
                        default="RUNNING",
                        max_length=9,
                    ),
                ),
                (
                    "attempts",
                    models.IntegerField(default=0, help_text="Workers that have begun it."),
                ),
                (
                    "listed",
                    models.IntegerField(
                        default=0, help_text="Entries in the sitemaps that were read."
                    ),
                ),
                (
                    "baseline",
                    models.IntegerField(default=0, help_text="URLs that were only noted."),
                ),
                ("new", models.IntegerField(default=0)),
                ("changed", models.IntegerField(default=0)),
                ("submitted", models.IntegerField(default=0)),
                (
                    "skipped",
                    models.IntegerField(default=0, help_text="Under way already, so free."),
                ),
                ("held", models.IntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("warnings", models.JSONField(default=list)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "watch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rounds",
                        to="imports.watch",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="WatchBatch",
            fields=[
                (
                    "batch",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="of_watch",
                        serialize=False,
                        to="submissions.batch",
                    ),
                ),
                ("created_at", models.DateTimeField()),
                (
                    "round",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="batches",
                        to="imports.round",
                    ),
                ),
                (
                    "watch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="batches",
                        to="imports.watch",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="WatchedSitemap",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("url", models.TextField(verbose_name="address")),
                ("version", models.JSONField(default=list)),
                ("children", models.JSONField(default=list)),
                ("pages", models.IntegerField(default=0)),
                (
                    "owes_baseline",
                    models.BooleanField(
                        default=False,
                        help_text="It was there at the start, and has not been read whole yet.",
                    ),
                ),
                (
                    "watch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sitemaps",
                        to="imports.watch",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="WatchedUrl",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("url_hash", models.BigIntegerField()),
                (
                    "current_until",
                    models.BigIntegerField(help_text="A later lastmod, in seconds, is a change."),
                ),
                (
                    "waiting",
                    models.SmallIntegerField(choices=[(1, "New"), (2, "Changed")], null=True),
                ),
                ("waiting_since", models.DateTimeField(null=True)),
                ("url", models.TextField(blank=True, verbose_name="URL")),
                (
                    "watch",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="imports.watch",
                    ),
                ),
            ],
            options={
                "verbose_name": "watched URL",
            },
        ),
        migrations.AddIndex(
            model_name="import",
            index=models.Index(fields=["account", "id"], name="imports_by_account"),
        ),
        migrations.AddIndex(
            model_name="import",
            index=models.Index(fields=["state", "due_at"], name="imports_due"),
        ),
        migrations.AddIndex(
            model_name="import",
            index=models.Index(
                condition=models.Q(("purged", False)), fields=["ended_at"], name="imports_to_purge"
            ),
        ),
        migrations.AddConstraint(
            model_name="import",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key", ""), _negated=True),
                fields=("account", "idempotency_key"),
                name="import_idempotency",
            ),
        ),
        migrations.AddConstraint(
            model_name="import",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("offered__lte", models.F("accepted")), ("queued__lte", models.F("offered"))
                ),
                name="import_within_preview",
            ),
        ),
        migrations.AddIndex(
            model_name="chunk",
            index=models.Index(fields=["job", "kind", "id"], name="chunks_in_order"),
        ),
        migrations.AddIndex(
            model_name="watch",
            index=models.Index(fields=["account", "id"], name="watches_by_account"),
        ),
        migrations.AddIndex(
            model_name="watch",
            index=models.Index(fields=["due_at"], name="watches_due"),
        ),
        migrations.AddConstraint(
            model_name="watch",
            constraint=models.CheckConstraint(
                condition=models.Q(("held__gte", 0), ("spending_cap__gte", 0)),
                name="watch_not_negative",
            ),
        ),
        migrations.AddIndex(
            model_name="round",
            index=models.Index(fields=["watch", "id"], name="rounds_by_watch"),
        ),
        migrations.AddIndex(
            model_name="round",
            index=models.Index(fields=["ended_at"], name="rounds_by_end"),
        ),
        migrations.AddIndex(
            model_name="watchbatch",
            index=models.Index(fields=["watch", "created_at"], name="batches_by_watch"),
        ),
        migrations.AddConstraint(
            model_name="watchedsitemap",
            constraint=models.UniqueConstraint(fields=("watch", "url"), name="one_watched_sitemap"),
        ),
        migrations.AddIndex(
            model_name="watchedurl",
            index=models.Index(
                condition=models.Q(("waiting__isnull", False)),
                fields=["watch", "waiting", "waiting_since", "id"],
                name="watched_in_turn",
            ),
        ),
        migrations.AddIndex(
            model_name="watchedurl",
            index=models.Index(
                condition=models.Q(("waiting__isnull", False)),
                fields=["watch", "id"],
                name="watched_held",
            ),
        ),
        migrations.AddConstraint(
            model_name="watchedurl",
            constraint=models.UniqueConstraint(
                fields=("watch", "url_hash"), name="one_watched_url"
            ),
        ),
    ]
