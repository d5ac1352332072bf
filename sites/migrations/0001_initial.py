"""Takes over tables that `providers` made."""

import datetime

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

from core.db import content_types


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_alert_page"),
        ("contenttypes", "0002_remove_content_type_name"),
        ("providers", "0009_cooldowns_and_sites"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Site",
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
                                related_name="sites",
                                to="accounts.account",
                            ),
                        ),
                        ("host", models.TextField()),
                        ("origin", models.TextField()),
                        (
                            "marked_paths",
                            models.TextField(
                                blank=True, help_text="Job and livestream pages, one a line."
                            ),
                        ),
                        (
                            "indexnow_key",
                            models.CharField(
                                blank=True, max_length=128, verbose_name="IndexNow key"
                            ),
                        ),
                        ("key_location", models.TextField(blank=True)),
                        ("key_file_state", models.CharField(blank=True, max_length=20)),
                        ("key_file_message", models.TextField(blank=True)),
                        (
                            "verified",
                            models.BooleanField(
                                default=False, help_text="It publishes the account's own key."
                            ),
                        ),
                        ("checked_at", models.DateTimeField(null=True)),
                        (
                            "next_check_at",
                            models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                        ),
                        ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    ],
                    options={
                        "db_table": "providers_site",
                        "ordering": ["host"],
                        "constraints": [
                            models.UniqueConstraint(fields=("account", "host"), name="one_site")
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="IndexedHost",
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
                        ("indexed", models.IntegerField(default=0)),
                        ("not_indexed", models.IntegerField(default=0)),
                        ("unknown", models.IntegerField(default=0)),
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
                        ("host", models.TextField()),
                        ("next_at", models.DateTimeField(db_index=True, null=True)),
                        (
                            "paused_until",
                            models.DateTimeField(
                                db_default=datetime.datetime(1970, 1, 1, 0, 0, tzinfo=datetime.UTC),
                                help_text="A lease's end, a wait, or its last turn.",
                            ),
                        ),
                        (
                            "held_up_by",
                            models.TextField(
                                blank=True,
                                db_default="",
                                help_text="Why its inspections wait, for the customer.",
                            ),
                        ),
                    ],
                    options={
                        "db_table": "providers_indexedhost",
                        "constraints": [
                            models.UniqueConstraint(
                                fields=("account", "host"), name="one_indexed_host"
                            )
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="IndexDay",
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
                        ("indexed", models.IntegerField(default=0)),
                        ("not_indexed", models.IntegerField(default=0)),
                        ("unknown", models.IntegerField(default=0)),
                        (
                            "host",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="days",
                                to="sites.indexedhost",
                            ),
                        ),
                        ("day", models.DateField()),
                    ],
                    options={
                        "db_table": "providers_indexday",
                        "constraints": [
                            models.UniqueConstraint(fields=("host", "day"), name="one_index_day")
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="IndexRecord",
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
                            "host",
                            models.ForeignKey(
                                db_constraint=False,
                                db_index=False,
                                on_delete=django.db.models.deletion.DO_NOTHING,
                                related_name="+",
                                to="sites.indexedhost",
                            ),
                        ),
                        ("url", models.TextField(verbose_name="URL")),
                        ("digest", models.BigIntegerField()),
                        (
                            "status",
                            models.CharField(
                                choices=[
                                    ("indexed", "Indexed"),
                                    ("not_indexed", "Not indexed"),
                                    ("unknown", "Unknown"),
                                ],
                                max_length=11,
                            ),
                        ),
                        ("reason", models.TextField(blank=True)),
                        ("checked_at", models.DateTimeField(null=True)),
                        (
                            "checks",
                            models.IntegerField(
                                help_text="Inspections since it was last submitted."
                            ),
                        ),
                        (
                            "due_at",
                            models.DateTimeField(help_text="Its next inspection.", null=True),
                        ),
                    ],
                    options={
                        "db_table": "providers_indexrecord",
                        "indexes": [
                            models.Index(fields=["host", "status", "id"], name="records_by_status"),
                            models.Index(
                                condition=models.Q(("due_at__isnull", False)),
                                fields=["host", "due_at", "id"],
                                name="records_due",
                            ),
                        ],
                        "constraints": [
                            models.UniqueConstraint(fields=("digest", "account"), name="one_record")
                        ],
                    },
                ),
            ],
        ),
        content_types.follow(
            {
                "providers.site": "sites.site",
                "providers.indexedhost": "sites.indexedhost",
                "providers.indexday": "sites.indexday",
                "providers.indexrecord": "sites.indexrecord",
            }
        ),
    ]
