"""Takes over tables that `imports` made."""

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

from core.db import content_types


class Migration(migrations.Migration):
    dependencies = [
        ("contenttypes", "0002_remove_content_type_name"),
        ("imports", "0003_watches_and_page_checks_leave"),
        ("submissions", "0007_page_checks_and_status_counts"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Watch",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True,
                                primary_key=True,
                                serialize=False,
                                verbose_name="ID",
                            ),
                        ),
                        (
                            "lease",
                            models.BigIntegerField(
                                db_default=0,
                                default=0,
                                editable=False,
                                help_text="Names the worker that has it.",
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
                        (
                            "engines",
                            models.IntegerField(
                                default=0,
                                help_text="As `providers.engines` counts them; 0 leaves them to routing.",
                            ),
                        ),
                        ("paused", models.BooleanField(default=False)),
                        (
                            "known",
                            models.IntegerField(
                                default=0, help_text="Every URL that it has ever listed."
                            ),
                        ),
                        (
                            "held",
                            models.IntegerField(
                                default=0, help_text="Those that wait to be submitted."
                            ),
                        ),
                        ("held_reason", models.TextField(blank=True)),
                        (
                            "error",
                            models.TextField(
                                blank=True,
                                help_text="Why the last round could not read everything.",
                            ),
                        ),
                        ("failing_since", models.DateTimeField(null=True)),
                        ("checked_at", models.DateTimeField(null=True)),
                        (
                            "due_at",
                            models.DateTimeField(
                                help_text="When a worker may next take it.", null=True
                            ),
                        ),
                        ("running", models.BooleanField(default=False)),
                        (
                            "run_again",
                            models.BooleanField(
                                default=False, help_text="Asked for during this round."
                            ),
                        ),
                        ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                        (
                            "deleted_at",
                            models.DateTimeField(
                                help_text="The purge takes its URLs in pieces.", null=True
                            ),
                        ),
                    ],
                    options={
                        "verbose_name_plural": "watches",
                        "db_table": "imports_watch",
                        "indexes": [
                            models.Index(fields=["account", "id"], name="watches_by_account"),
                            models.Index(fields=["due_at"], name="watches_due"),
                        ],
                        "constraints": [
                            models.CheckConstraint(
                                condition=models.Q(("held__gte", 0), ("spending_cap__gte", 0)),
                                name="watch_not_negative",
                            )
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="WatchedSitemap",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True,
                                primary_key=True,
                                serialize=False,
                                verbose_name="ID",
                            ),
                        ),
                        (
                            "watch",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="sitemaps",
                                to="watches.watch",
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
                    ],
                    options={
                        "db_table": "imports_watchedsitemap",
                        "constraints": [
                            models.UniqueConstraint(
                                fields=("watch", "url"), name="one_watched_sitemap"
                            )
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="WatchedUrl",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True,
                                primary_key=True,
                                serialize=False,
                                verbose_name="ID",
                            ),
                        ),
                        (
                            "watch",
                            models.ForeignKey(
                                db_constraint=False,
                                db_index=False,
                                on_delete=django.db.models.deletion.DO_NOTHING,
                                related_name="+",
                                to="watches.watch",
                            ),
                        ),
                        ("url_hash", models.BigIntegerField()),
                        (
                            "current_until",
                            models.BigIntegerField(
                                help_text="A later lastmod, in seconds, is a change."
                            ),
                        ),
                        (
                            "waiting",
                            models.SmallIntegerField(
                                choices=[(1, "New"), (2, "Changed")], null=True
                            ),
                        ),
                        ("waiting_since", models.DateTimeField(null=True)),
                        ("url", models.TextField(blank=True, verbose_name="URL")),
                    ],
                    options={
                        "verbose_name": "watched URL",
                        "db_table": "imports_watchedurl",
                        "indexes": [
                            models.Index(
                                condition=models.Q(("waiting__isnull", False)),
                                fields=["watch", "waiting", "waiting_since", "id"],
                                name="watched_in_turn",
                            ),
                            models.Index(
                                condition=models.Q(("waiting__isnull", False)),
                                fields=["watch", "id"],
                                name="watched_held",
                            ),
                        ],
                        "constraints": [
                            models.UniqueConstraint(
                                fields=("watch", "url_hash"), name="one_watched_url"
                            )
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="Round",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True,
                                primary_key=True,
                                serialize=False,
                                verbose_name="ID",
                            ),
                        ),
                        (
                            "watch",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="rounds",
                                to="watches.watch",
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
                            "bookmark",
                            models.JSONField(
                                default=dict, help_text="Where its last slice stopped."
                            ),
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
                    ],
                    options={
                        "db_table": "imports_round",
                        "indexes": [
                            models.Index(fields=["watch", "id"], name="rounds_by_watch"),
                            models.Index(fields=["ended_at"], name="rounds_by_end"),
                        ],
                    },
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
                        (
                            "watch",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="batches",
                                to="watches.watch",
                            ),
                        ),
                        (
                            "round",
                            models.ForeignKey(
                                null=True,
                                on_delete=django.db.models.deletion.SET_NULL,
                                related_name="batches",
                                to="watches.round",
                            ),
                        ),
                        ("created_at", models.DateTimeField()),
                    ],
                    options={
                        "db_table": "imports_watchbatch",
                        "indexes": [
                            models.Index(fields=["watch", "created_at"], name="batches_by_watch")
                        ],
                    },
                ),
            ],
        ),
        content_types.follow(
            {
                "imports.watch": "watches.watch",
                "imports.watchedsitemap": "watches.watchedsitemap",
                "imports.watchedurl": "watches.watchedurl",
                "imports.round": "watches.round",
                "imports.watchbatch": "watches.watchbatch",
            }
        ),
    ]
