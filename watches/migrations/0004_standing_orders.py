import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import core.db.fields

# A released watch knew a change only by its date.
BY_DATE = "UPDATE imports_watchedurl SET waiting = 3, rank = 1 WHERE waiting = 2"
# Each file is read once more, to learn which pages it lists and which of them have no date.
READ_AGAIN = "UPDATE imports_watchedsitemap SET version = '[]'"


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0006_scrape_purpose"),
        ("sites", "0003_monitor"),
        ("submissions", "0009_hosts_of_batches"),
        ("watches", "0003_named_keys"),
    ]

    operations = [
        migrations.CreateModel(
            name="Incident",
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
                        choices=[
                            ("jump", "Far more new or changed pages than usual"),
                            ("dates", "Nearly all dates moved together"),
                            ("sitemap", "A sitemap cannot be read"),
                            ("down", "The site does not answer"),
                            ("noindex", "The site is marked noindex"),
                            ("blocked", "robots.txt blocks the site"),
                            ("unproved", "The proof of the site has lapsed"),
                        ],
                        max_length=10,
                    ),
                ),
                ("message", models.TextField()),
                (
                    "pages",
                    models.IntegerField(default=0, help_text="How many it touched when last seen."),
                ),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "ending",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("over", "Over"),
                            ("released", "Released"),
                            ("dropped", "Dropped"),
                        ],
                        max_length=8,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LinkCount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.BigIntegerField()),
                ("pages", models.IntegerField()),
            ],
        ),
        migrations.RemoveIndex(
            model_name="watchedurl",
            name="watched_in_turn",
        ),
        migrations.AddField(
            model_name="round",
            name="accepted",
            field=models.IntegerField(
                default=0, help_text="News that was no jump, or was released."
            ),
        ),
        migrations.AddField(
            model_name="round",
            name="left_out",
            field=models.IntegerField(default=0, help_text="News that could not be indexed."),
        ),
        migrations.AddField(
            model_name="round",
            name="looked",
            field=models.IntegerField(default=0, help_text="Pages that were fetched."),
        ),
        migrations.AddField(
            model_name="round",
            name="moved",
            field=models.IntegerField(default=0, help_text="Entries with a later date."),
        ),
        migrations.AddField(
            model_name="round",
            name="withdrawn",
            field=models.IntegerField(default=0, help_text="Waiting URLs that left the sitemaps."),
        ),
        migrations.AddField(
            model_name="watch",
            name="changes_since",
            field=core.db.fields.SecondsField(
                default=django.utils.timezone.now, help_text="Earlier changes are no news."
            ),
        ),
        migrations.AddField(
            model_name="watch",
            name="counting_links",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="watch",
            name="exclude_patterns",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="watch",
            name="fetch_budget",
            field=models.IntegerField(default=2000, help_text="Routine looks at pages, a day."),
        ),
        migrations.AddField(
            model_name="watch",
            name="include_patterns",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="watch",
            name="links_counted_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="watch",
            name="look_again",
            field=models.BooleanField(default=False, help_text="The owner asked for a check."),
        ),
        migrations.AddField(
            model_name="watch",
            name="looks",
            field=models.IntegerField(default=0, help_text="Routine ones, on the day `looks_day`."),
        ),
        migrations.AddField(
            model_name="watch",
            name="looks_day",
            field=models.DateField(null=True),
        ),
        migrations.AddField(
            model_name="watch",
            name="needs_credits",
            field=models.BigIntegerField(default=0, help_text="A balance that would let it go on."),
        ),
        migrations.AddField(
            model_name="watch",
            name="removed_host",
            field=models.TextField(blank=True, help_text="Its site's, once that is removed."),
        ),
        migrations.AddField(
            model_name="watch",
            name="send_error",
            field=models.TextField(
                blank=True, help_text="Why a URL that is to be sent again failed."
            ),
        ),
        migrations.AddField(
            model_name="watch",
            name="send_removals",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="watch",
            name="site",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="monitoring",
                to="sites.site",
            ),
        ),
        migrations.AddField(
            model_name="watch",
            name="surveyed",
            field=models.BooleanField(
                default=False, help_text="A link to an unknown page is news."
            ),
        ),
        migrations.AddField(
            model_name="watchbatch",
            name="under_way",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="watchedsitemap",
            name="departed",
            field=models.BinaryField(
                default=b"", help_text="Those that left it during this round."
            ),
        ),
        migrations.AddField(
            model_name="watchedsitemap",
            name="listed",
            field=models.BinaryField(default=b"", help_text="The digests of its pages, in order."),
        ),
        migrations.AddField(
            model_name="watchedurl",
            name="dated",
            field=models.BooleanField(db_default=True, default=True),
        ),
        migrations.AddField(
            model_name="watchedurl",
            name="look_at",
            field=core.db.fields.SecondsField(null=True),
        ),
        migrations.AddField(
            model_name="watchedurl",
            name="looked_in",
            field=models.BigIntegerField(help_text="The round that last checked it.", null=True),
        ),
        migrations.AddField(
            model_name="watchedurl",
            name="not_before",
            field=core.db.fields.SecondsField(null=True),
        ),
        migrations.AddField(
            model_name="watchedurl",
            name="note",
            field=models.TextField(
                blank=True, db_default="", default="", help_text="What is in its way."
            ),
        ),
        migrations.AddField(
            model_name="watchedurl",
            name="passed",
            field=models.BigIntegerField(help_text="A fingerprint that is dealt with.", null=True),
        ),
        migrations.AddField(
            model_name="watchedurl",
            name="rank",
            field=models.IntegerField(db_default=0, default=0, help_text="The lowest goes first."),
        ),
        migrations.AddField(
            model_name="watchedurl",
            name="stage",
            field=models.SmallIntegerField(
                choices=[
                    (1, "Found"),
                    (2, "Ready"),
                    (3, "Asking"),
                    (4, "Delayed"),
                    (5, "Failed"),
                    (6, "Sent"),
                    (7, "Left Out"),
                    (8, "Withdrawn"),
                    (9, "Dismissed"),
                ],
                db_default=2,
                default=2,
            ),
        ),
        migrations.AddField(
            model_name="watchedurl",
            name="submission",
            field=models.BigIntegerField(help_text="The one that it is sent as.", null=True),
        ),
        migrations.AddField(
            model_name="watchedurl",
            name="tries",
            field=models.SmallIntegerField(db_default=0, default=0),
        ),
        migrations.AlterField(
            model_name="watch",
            name="held_bytes",
            field=models.BigIntegerField(default=0, help_text="The length of its stored URLs."),
        ),
        migrations.AlterField(
            model_name="watchedurl",
            name="current_until",
            field=models.BigIntegerField(help_text="A later lastmod, in seconds, has moved."),
        ),
        migrations.AlterField(
            model_name="watchedurl",
            name="url",
            field=models.TextField(
                blank=True,
                help_text="Only while it waits, or has a look ahead.",
                verbose_name="URL",
            ),
        ),
        migrations.AlterField(
            model_name="watchedurl",
            name="waiting",
            field=models.SmallIntegerField(
                choices=[
                    (1, "New"),
                    (2, "Changed"),
                    (3, "Changed"),
                    (4, "Dropped out"),
                    (5, "Not indexed"),
                    (6, "Gone"),
                ],
                null=True,
            ),
        ),
        migrations.AddIndex(
            model_name="watch",
            index=models.Index(
                condition=models.Q(("needs_credits__gt", 0)),
                fields=["account"],
                name="watches_short_of_credits",
            ),
        ),
        migrations.AddIndex(
            model_name="watchbatch",
            index=models.Index(
                condition=models.Q(("under_way", True)), fields=["batch"], name="watch_batches_open"
            ),
        ),
        migrations.AddIndex(
            model_name="watchedurl",
            index=models.Index(
                condition=models.Q(("waiting__isnull", False)),
                fields=["watch", "stage", "rank", "waiting_since", "id"],
                name="watched_in_turn",
            ),
        ),
        migrations.AddIndex(
            model_name="watchedurl",
            index=models.Index(
                condition=models.Q(("look_at__isnull", False)),
                fields=["watch", "look_at"],
                name="watched_to_fetch",
            ),
        ),
        migrations.AddField(
            model_name="incident",
            name="watch",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="incidents",
                to="watches.watch",
            ),
        ),
        migrations.AddField(
            model_name="linkcount",
            name="watch",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="watches.watch",
            ),
        ),
        migrations.AddIndex(
            model_name="incident",
            index=models.Index(fields=["watch", "id"], name="incidents_by_watch"),
        ),
        migrations.AddConstraint(
            model_name="incident",
            constraint=models.UniqueConstraint(
                condition=models.Q(("ended_at", None)),
                fields=("watch", "kind"),
                name="one_open_incident",
            ),
        ),
        migrations.AddConstraint(
            model_name="linkcount",
            constraint=models.UniqueConstraint(fields=("watch", "digest"), name="one_link_count"),
        ),
        migrations.RunSQL([BY_DATE, READ_AGAIN], migrations.RunSQL.noop),
    ]
