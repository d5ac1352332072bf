import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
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
                        to=settings.AUTH_USER_MODEL,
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
    ]
