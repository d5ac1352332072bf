import uuid

import django.db.models.deletion
import django.db.models.expressions
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("providers", "0001_initial"),
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Batch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=200)),
                (
                    "action",
                    models.CharField(
                        choices=[("update", "update"), ("delete", "delete")], max_length=6
                    ),
                ),
                ("idempotency_key", models.CharField(blank=True, max_length=128)),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("paced", models.BooleanField(db_default=False)),
                ("check_pages", models.BooleanField(db_default=False)),
                ("first_id", models.BigIntegerField()),
                ("unit_price", models.BigIntegerField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("PENDING", "Pending"),
                            ("PROCESSING", "Processing"),
                            ("COMPLETED", "Completed"),
                            ("PARTIAL", "Partial"),
                            ("FAILED", "Failed"),
                            ("CANCELLED", "Cancelled"),
                        ],
                        max_length=10,
                    ),
                ),
                ("total", models.IntegerField()),
                ("queued", models.IntegerField()),
                ("processing", models.IntegerField(db_default=0)),
                ("successful", models.IntegerField(db_default=0)),
                (
                    "failed",
                    models.IntegerField(db_default=0, help_text="Cancelled rows count here too."),
                ),
                ("cancelled", models.IntegerField(db_default=0)),
                ("purged", models.IntegerField(db_default=0)),
                ("purged_failed", models.IntegerField(db_default=0)),
                ("created_at", models.DateTimeField()),
                ("completed_at", models.DateTimeField(null=True)),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="batches",
                        to="accounts.account",
                    ),
                ),
                (
                    "charge",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="batches",
                        to="accounts.charge",
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "batches",
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.UUIDField(default=uuid.uuid4)),
                ("route", models.JSONField()),
                (
                    "action",
                    models.CharField(
                        choices=[("update", "update"), ("delete", "delete")], max_length=6
                    ),
                ),
                ("size", models.IntegerField()),
                ("state", models.JSONField(default=dict, help_text="The adapter's own notes.")),
                ("accepted", models.BooleanField(default=False)),
                (
                    "turn",
                    models.IntegerField(
                        default=1, help_text="Rises with each lease; an old one is void."
                    ),
                ),
                ("leased", models.BooleanField(default=True)),
                (
                    "due_at",
                    models.DateTimeField(help_text="The lease's end, or the next look.", null=True),
                ),
                ("summary", models.TextField(blank=True, help_text="The provider's last answer.")),
                ("created_at", models.DateTimeField()),
                ("closed_at", models.DateTimeField(null=True)),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "provider",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="providers.provider",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
            },
        ),
        migrations.CreateModel(
            name="Lane",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        choices=[("update", "update"), ("delete", "delete")], max_length=6
                    ),
                ),
                (
                    "base",
                    models.TextField(
                        help_text="An origin, with a path prefix where paths route apart."
                    ),
                ),
                (
                    "next_at",
                    models.DateTimeField(help_text="When it may next have something to claim."),
                ),
                (
                    "excused_until",
                    models.DateTimeField(
                        help_text="The last known reset it waited for.", null=True
                    ),
                ),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "busy_provider",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="providers.provider",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Parcel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        choices=[("update", "update"), ("delete", "delete")], max_length=6
                    ),
                ),
                ("origin", models.TextField()),
                ("row_ids", models.TextField(help_text="A JSON array, in order.")),
                ("first_id", models.BigIntegerField()),
                ("size", models.IntegerField()),
                (
                    "status",
                    models.SmallIntegerField(
                        choices=[
                            (0, "Pending"),
                            (1, "Processing"),
                            (2, "Success"),
                            (3, "Failed"),
                            (4, "Cancelled"),
                        ]
                    ),
                ),
                ("attempts", models.IntegerField()),
                ("due_at", models.DateTimeField()),
                (
                    "since",
                    models.DateTimeField(
                        help_text="When it was first due; the queue limit counts from it."
                    ),
                ),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="parcels",
                        to="submissions.batch",
                    ),
                ),
                (
                    "delivery",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="submissions.delivery",
                    ),
                ),
                (
                    "lane",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="submissions.lane",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Resubmission",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("row_ids", models.TextField(help_text="A JSON array.")),
                (
                    "batch",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="resubmission_of",
                        to="submissions.batch",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="resubmissions",
                        to="submissions.batch",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Submission",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("url", models.TextField(verbose_name="URL")),
                ("url_hash", models.BigIntegerField()),
                (
                    "status",
                    models.SmallIntegerField(
                        choices=[
                            (0, "Pending"),
                            (1, "Processing"),
                            (2, "Success"),
                            (3, "Failed"),
                            (4, "Cancelled"),
                        ]
                    ),
                ),
                ("reason", models.TextField(blank=True, db_default="")),
                ("price", models.IntegerField()),
                ("submitted_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="submissions.batch",
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("of_customers", models.BooleanField(help_text="A reseller's second tally.")),
                ("pending", models.BigIntegerField()),
                ("processing", models.BigIntegerField()),
                ("success", models.BigIntegerField()),
                ("failed", models.BigIntegerField()),
                ("cancelled", models.BigIntegerField()),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("host", models.TextField()),
                ("submitted", models.BigIntegerField()),
                ("successful", models.BigIntegerField()),
                ("failed", models.BigIntegerField(help_text="Cancelled rows count here too.")),
                ("spent", models.BigIntegerField(help_text="Net of refunds.")),
                (
                    "first_id",
                    models.BigIntegerField(
                        help_text="The rows' ids lie between this and `last_id`."
                    ),
                ),
                ("last_id", models.BigIntegerField()),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="batch",
            index=models.Index(fields=["account", "id"], name="batches_by_account"),
        ),
        migrations.AddIndex(
            model_name="batch",
            index=models.Index(fields=["account", "status", "id"], name="batches_by_status"),
        ),
        migrations.AddIndex(
            model_name="batch",
            index=models.Index(
                condition=models.Q(("status", "COMPLETED"), _negated=True),
                fields=["status", "id"],
                name="batches_amiss",
            ),
        ),
        migrations.AddIndex(
            model_name="batch",
            index=models.Index(
                condition=models.Q(("pool__isnull", False)),
                fields=["pool", "id"],
                name="batches_by_pool",
            ),
        ),
        migrations.AddIndex(
            model_name="batch",
            index=models.Index(
                condition=models.Q(("pool__isnull", False)),
                fields=["pool", "status", "id"],
                name="batches_by_pool_status",
            ),
        ),
        migrations.AddIndex(
            model_name="batch",
            index=models.Index(fields=["first_id"], name="batches_by_row"),
        ),
        migrations.AddIndex(
            model_name="batch",
            index=models.Index(
                condition=models.Q(("purged__lt", models.F("total"))),
                fields=["created_at", "id"],
                name="batches_to_purge",
            ),
        ),
        migrations.AddConstraint(
            model_name="batch",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__gt", "")),
                fields=("account", "idempotency_key"),
                name="one_batch_per_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="batch",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("processing__gte", 0),
                    ("queued__gte", 0),
                    (
                        "total",
                        django.db.models.expressions.CombinedExpression(
                            django.db.models.expressions.CombinedExpression(
                                django.db.models.expressions.CombinedExpression(
                                    models.F("queued"), "+", models.F("processing")
                                ),
                                "+",
                                models.F("successful"),
                            ),
                            "+",
                            models.F("failed"),
                        ),
                    ),
                ),
                name="batch_counters_add_up",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["due_at"],
                name="open_deliveries",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("leased", True)),
                fields=["provider", "due_at"],
                name="in_flight",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["provider", "id"], name="deliveries_by_provider"),
        ),
        migrations.AddIndex(
            model_name="lane",
            index=models.Index(fields=["account", "next_at"], name="lanes_in_turn"),
        ),
        migrations.AddConstraint(
            model_name="lane",
            constraint=models.UniqueConstraint(
                fields=("base", "account", "action"), name="one_lane"
            ),
        ),
        migrations.AddIndex(
            model_name="parcel",
            index=models.Index(
                condition=models.Q(("lane__isnull", False)),
                fields=["lane", "due_at", "first_id"],
                name="parcels_in_lane",
            ),
        ),
        migrations.AddIndex(
            model_name="parcel",
            index=models.Index(
                condition=models.Q(("delivery__isnull", False)),
                fields=["delivery"],
                name="parcels_out",
            ),
        ),
        migrations.AddIndex(
            model_name="parcel",
            index=models.Index(
                condition=models.Q(("delivery", None), ("lane", None)),
                fields=["account", "due_at"],
                name="parcels_gated",
            ),
        ),
        migrations.AddIndex(
            model_name="submission",
            index=models.Index(fields=["account", "status", "id"], name="rows_by_account"),
        ),
        migrations.AddIndex(
            model_name="submission",
            index=models.Index(
                condition=models.Q(("pool__isnull", False)),
                fields=["pool", "status", "id"],
                name="rows_by_pool",
            ),
        ),
        migrations.AddIndex(
            model_name="submission",
            index=models.Index(fields=["url_hash", "submitted_at"], name="rows_by_url"),
        ),
        migrations.AddConstraint(
            model_name="tally",
            constraint=models.UniqueConstraint(
                fields=("account", "of_customers"), name="one_tally"
            ),
        ),
        migrations.AddIndex(
            model_name="usage",
            index=models.Index(fields=["host", "account", "day"], name="usage_by_host"),
        ),
        migrations.AddConstraint(
            model_name="usage",
            constraint=models.UniqueConstraint(
                fields=("account", "day", "host"), name="one_usage_row"
            ),
        ),
    ]
