"""Index records become pages, and keep their ids."""

import time
from typing import Any

import django.db.models.deletion
from django.db import migrations, models

import core.db.fields

SUBMISSION = 4
# A provider's report schedules no inspection.
EVIDENCE = (
    "CASE WHEN r.checked_at IS NULL THEN ''"
    " WHEN r.due_at IS NOT NULL OR r.checks > 0 THEN 'inspection' ELSE 'provider' END"
)


def copy_index_records(apps: Any, schema_editor: Any) -> None:
    postgres = schema_editor.connection.vendor == "postgresql"
    seconds = "floor(extract(epoch FROM {}))" if postgres else "unixepoch(substr({}, 1, 19))"
    checked_at, due_at = seconds.format("r.checked_at"), seconds.format("r.due_at")
    schema_editor.execute(
        "INSERT INTO sites_pagegroup (host_id, status, evidence, coverage, cause, in_sitemap,"
        f" orphan, changed, sent, gone, pages) SELECT host_id, status, {EVIDENCE}, '', 'unchecked',"
        " false, false, false, false, false, count(*) FROM providers_indexrecord r GROUP BY 1, 2, 3"
    )
    schema_editor.execute(
        "INSERT INTO sites_page (id, account_id, host_id, group_id, digest, url, met, status,"
        " evidence, reason, checks, first_seen_at, checked_at, due_at)"
        f" SELECT r.id, account_id, r.host_id, g.id, digest, url, {SUBMISSION}, r.status,"
        f" g.evidence, reason, checks, coalesce({checked_at}, {int(time.time())}), {checked_at},"
        f" {due_at} FROM providers_indexrecord r JOIN sites_pagegroup g"
        f" ON g.host_id = r.host_id AND g.status = r.status AND g.evidence = {EVIDENCE}"
    )
    if postgres:
        schema_editor.execute("SELECT setval('sites_page_id_seq', max(id)) FROM sites_page")
    for table in ("providers_indexedhost", "providers_indexday"):
        schema_editor.execute(
            f'UPDATE {table} SET indexable_indexed = "indexed",'
            ' indexable_not_indexed = not_indexed, indexable_unknown = "unknown"'
        )


class Migration(migrations.Migration):
    dependencies = [
        ("sites", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="indexday",
            name="gained",
            field=models.IntegerField(
                db_default=0, default=0, help_text="Pages that went from not indexed to indexed."
            ),
        ),
        migrations.AddField(
            model_name="indexday",
            name="indexable_indexed",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="indexday",
            name="indexable_not_indexed",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="indexday",
            name="indexable_unknown",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="indexday",
            name="lost",
            field=models.IntegerField(
                db_default=0, default=0, help_text="Pages that went the other way."
            ),
        ),
        migrations.AddField(
            model_name="indexedhost",
            name="indexable_indexed",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="indexedhost",
            name="indexable_not_indexed",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="indexedhost",
            name="indexable_unknown",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.CreateModel(
            name="PageEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", core.db.fields.SecondsField()),
                ("pages", models.IntegerField()),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("indexable", "Found indexable"),
                            ("unindexable", "Found not indexable"),
                            ("spoiled", "No longer indexable"),
                            ("fixed", "Indexable again"),
                            ("unchecked", "Could not be checked"),
                            ("edited", "Changed"),
                            ("gone", "Gone"),
                            ("listed", "Listed in a sitemap"),
                            ("unlisted", "No longer in a sitemap"),
                            ("sent", "Sent"),
                            ("removal_sent", "Removal notice sent"),
                            ("indexed", "Found indexed"),
                            ("not_indexed", "Found not indexed"),
                            ("gained", "Got indexed"),
                            ("lost", "Dropped out of the index"),
                        ]
                    ),
                ),
                (
                    "cause",
                    models.TextField(
                        blank=True, help_text="A verdict's cause, or a status's coverage."
                    ),
                ),
                (
                    "entries",
                    models.BinaryField(
                        help_text="For each page: its id, its event before, and a detail."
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
            ],
        ),
        migrations.CreateModel(
            name="PageGroup",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("indexed", "Indexed"),
                            ("not_indexed", "Not indexed"),
                            ("unknown", "Unknown"),
                        ]
                    ),
                ),
                (
                    "evidence",
                    models.TextField(
                        blank=True,
                        choices=[
                            ("inspection", "Inspection"),
                            ("search", "Search data"),
                            ("provider", "A provider's report"),
                        ],
                    ),
                ),
                ("coverage", models.TextField(blank=True)),
                (
                    "cause",
                    models.TextField(
                        blank=True,
                        choices=[
                            ("broken", "Broken"),
                            ("redirected", "Redirected"),
                            ("canonical_elsewhere", "Canonical elsewhere"),
                            ("noindex", "Marked noindex"),
                            ("blocked", "Blocked by robots.txt"),
                            ("not_a_page", "Not a page"),
                            ("empty", "Empty"),
                            ("duplicate", "Duplicate"),
                            ("unchecked", "Unchecked"),
                        ],
                    ),
                ),
                ("in_sitemap", models.BooleanField()),
                (
                    "orphan",
                    models.BooleanField(help_text="Links were counted, and none leads to it."),
                ),
                ("changed", models.BooleanField()),
                ("sent", models.BooleanField()),
                ("gone", models.BooleanField()),
                ("pages", models.IntegerField()),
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
            ],
        ),
        migrations.CreateModel(
            name="Page",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.BigIntegerField()),
                (
                    "last_event",
                    models.BigIntegerField(help_text="Where its history starts.", null=True),
                ),
                ("first_seen_at", core.db.fields.SecondsField()),
                (
                    "lastmod",
                    core.db.fields.SecondsField(
                        help_text="The date that a sitemap last gave it.", null=True
                    ),
                ),
                ("fetched_at", core.db.fields.SecondsField(help_text="Our last look.", null=True)),
                (
                    "look_at",
                    core.db.fields.SecondsField(
                        help_text="Our next look, if one is planned.", null=True
                    ),
                ),
                (
                    "missing_since",
                    core.db.fields.SecondsField(
                        help_text="The first of its answers of 404 or 410.", null=True
                    ),
                ),
                (
                    "changed_at",
                    core.db.fields.SecondsField(
                        help_text="Set from a change until it is sent or undone.", null=True
                    ),
                ),
                ("sent_at", core.db.fields.SecondsField(null=True)),
                (
                    "removal_sent_at",
                    core.db.fields.SecondsField(
                        help_text="Cleared when it is sent again.", null=True
                    ),
                ),
                (
                    "checked_at",
                    core.db.fields.SecondsField(
                        help_text="The date of the evidence for its status.", null=True
                    ),
                ),
                (
                    "due_at",
                    core.db.fields.SecondsField(help_text="Its next inspection.", null=True),
                ),
                (
                    "shown_at",
                    core.db.fields.SecondsField(
                        help_text="The start of its last day in search results.", null=True
                    ),
                ),
                (
                    "crawled_at",
                    core.db.fields.SecondsField(help_text="Google's last crawl.", null=True),
                ),
                (
                    "content",
                    models.BigIntegerField(help_text="A digest of its main content.", null=True),
                ),
                (
                    "fingerprint",
                    models.BigIntegerField(help_text="With title and structured data.", null=True),
                ),
                (
                    "baseline",
                    models.BigIntegerField(
                        help_text="That, when last sent or first seen.", null=True
                    ),
                ),
                (
                    "duplicate_of",
                    models.BigIntegerField(help_text="A page with the same content.", null=True),
                ),
                (
                    "inlinks",
                    models.IntegerField(
                        help_text="Pages that link to it; null if uncounted.", null=True
                    ),
                ),
                ("impressions", models.IntegerField(db_default=0, default=0)),
                (
                    "met",
                    models.SmallIntegerField(
                        db_default=0, default=0, help_text="Bits of `Source`."
                    ),
                ),
                (
                    "outcome",
                    models.SmallIntegerField(
                        db_default=0, default=0, help_text="An `Outcome` of our last look."
                    ),
                ),
                ("http_status", models.SmallIntegerField(null=True)),
                (
                    "checks",
                    models.SmallIntegerField(
                        db_default=0, default=0, help_text="Inspections since it was last sent."
                    ),
                ),
                (
                    "sends",
                    models.SmallIntegerField(
                        db_default=0, default=0, help_text="Since it last changed or got indexed."
                    ),
                ),
                (
                    "sent_to",
                    models.SmallIntegerField(
                        db_default=0, default=0, help_text="Engines told since it last changed."
                    ),
                ),
                ("in_sitemap", models.BooleanField(db_default=False, default=False)),
                ("gone", models.BooleanField(db_default=False, default=False)),
                (
                    "was_shut_out",
                    models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="By its owner, since it was last sent.",
                    ),
                ),
                ("url", models.TextField(verbose_name="URL")),
                (
                    "cause",
                    models.TextField(
                        blank=True,
                        choices=[
                            ("broken", "Broken"),
                            ("redirected", "Redirected"),
                            ("canonical_elsewhere", "Canonical elsewhere"),
                            ("noindex", "Marked noindex"),
                            ("blocked", "Blocked by robots.txt"),
                            ("not_a_page", "Not a page"),
                            ("empty", "Empty"),
                            ("duplicate", "Duplicate"),
                            ("unchecked", "Unchecked"),
                        ],
                        db_default="unchecked",
                        default="unchecked",
                        help_text="The verdict for Google. Empty if it can be indexed.",
                    ),
                ),
                (
                    "target",
                    models.TextField(
                        blank=True,
                        db_default="",
                        default="",
                        help_text="Its redirect or canonical, if another URL.",
                    ),
                ),
                ("problem", models.TextField(blank=True, db_default="", default="")),
                (
                    "noindex_for",
                    models.TextField(
                        blank=True,
                        db_default="",
                        default="",
                        help_text="Names of engines, with spaces between.",
                    ),
                ),
                (
                    "blocked_for",
                    models.TextField(
                        blank=True,
                        db_default="",
                        default="",
                        help_text="Names of engines, with spaces between.",
                    ),
                ),
                (
                    "validator",
                    models.TextField(
                        blank=True,
                        db_default="",
                        default="",
                        help_text="Its ETag, or else its Last-Modified.",
                    ),
                ),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("indexed", "Indexed"),
                            ("not_indexed", "Not indexed"),
                            ("unknown", "Unknown"),
                        ],
                        db_default="unknown",
                        default="unknown",
                    ),
                ),
                (
                    "evidence",
                    models.TextField(
                        blank=True,
                        choices=[
                            ("inspection", "Inspection"),
                            ("search", "Search data"),
                            ("provider", "A provider's report"),
                        ],
                        db_default="",
                        default="",
                    ),
                ),
                (
                    "reason",
                    models.TextField(
                        blank=True,
                        db_default="",
                        default="",
                        help_text="In the engine's or the provider's words.",
                    ),
                ),
                (
                    "coverage",
                    models.TextField(
                        blank=True,
                        db_default="",
                        default="",
                        help_text="A short code for that reason, of a fixed few.",
                    ),
                ),
                (
                    "google_canonical",
                    models.TextField(
                        blank=True,
                        db_default="",
                        default="",
                        help_text="Google's choice, if another URL.",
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
                (
                    "group",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="sites.pagegroup",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="pageevent",
            index=models.Index(fields=["host", "kind", "at"], name="page_events_by_kind"),
        ),
        migrations.AddConstraint(
            model_name="pagegroup",
            constraint=models.UniqueConstraint(
                fields=(
                    "host",
                    "status",
                    "evidence",
                    "coverage",
                    "cause",
                    "in_sitemap",
                    "orphan",
                    "changed",
                    "sent",
                    "gone",
                ),
                name="one_page_group",
            ),
        ),
        migrations.AddIndex(
            model_name="page",
            index=models.Index(fields=["group", "id"], name="pages_by_group"),
        ),
        migrations.AddIndex(
            model_name="page",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["host", "due_at", "id"],
                name="pages_to_inspect",
            ),
        ),
        migrations.AddIndex(
            model_name="page",
            index=models.Index(
                condition=models.Q(("look_at__isnull", False)),
                fields=["host", "look_at"],
                name="pages_to_fetch",
            ),
        ),
        migrations.AddConstraint(
            model_name="page",
            constraint=models.UniqueConstraint(fields=("digest", "account"), name="one_page"),
        ),
        migrations.RunPython(copy_index_records),
        migrations.DeleteModel(
            name="IndexRecord",
        ),
    ]
