"""Visits keep what the verdict needs, and ended crawls are added to the inventory."""

from django.db import migrations, models

# From a crawl's outcomes to those of `sites.looks`. What was not loaded stays "not fetched".
DESCRIBE_EARLIER_VISITS = """
    UPDATE crawls_visit SET
        seen_as = CASE
            WHEN outcome IN (1, 2, 7) THEN 5
            WHEN outcome = 5 THEN 7
            WHEN substr(media_type, 1, 6) IN ('image/', 'video/', 'audio/') OR media_type IN (
                'application/rss+xml', 'application/atom+xml', 'application/xml', 'text/xml',
                'application/json', 'application/javascript', 'text/javascript', 'text/css'
            ) THEN 3
            ELSE 1
        END,
        points_to = CASE WHEN canonical = coalesce(nullif(redirected_to, ''), (
            SELECT url FROM crawls_found f
            WHERE f.crawl_id = crawls_visit.crawl_id AND f.number = crawls_visit.number
        )) THEN '' ELSE canonical END,
        noindex_for = CASE
            WHEN noindex THEN 'baidu bing google naver seznam yandex yep' ELSE ''
        END
    WHERE outcome NOT IN (3, 4)
"""


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0006_scrape_purpose"),
        ("crawls", "0005_main_content"),
    ]

    operations = [
        migrations.AddField(
            model_name="crawl",
            name="record_at",
            field=models.DateTimeField(
                blank=True,
                help_text="Set while its pages are being added to the inventory.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="crawl",
            name="recorded",
            field=models.IntegerField(db_default=0, default=0, help_text="The next URL to add."),
        ),
        migrations.AddField(
            model_name="crawlsubmission",
            name="examples",
            field=models.JSONField(default=list, help_text="Of what was left out."),
        ),
        migrations.AddField(
            model_name="crawlsubmission",
            name="stand_ins",
            field=models.IntegerField(default=0, help_text="Those sent in another URL's place."),
        ),
        migrations.AddField(
            model_name="crawlsubmission",
            name="unchecked",
            field=models.IntegerField(default=0, help_text="The last of those get a page check."),
        ),
        migrations.AddField(
            model_name="visit",
            name="noindex_for",
            field=models.TextField(db_default=""),
        ),
        migrations.AddField(
            model_name="visit",
            name="points_to",
            field=models.TextField(db_default=""),
        ),
        migrations.AddField(
            model_name="visit",
            name="seen_as",
            field=models.SmallIntegerField(db_default=0),
        ),
        migrations.AlterField(
            model_name="crawl",
            name="notes",
            field=models.JSONField(
                default=dict,
                help_text="What one slice leaves for the next. At the end, only robots.txt.",
            ),
        ),
        migrations.AddIndex(
            model_name="crawl",
            index=models.Index(
                condition=models.Q(("record_at__isnull", False)),
                fields=["record_at"],
                name="crawls_to_record",
            ),
        ),
        migrations.RunSQL([DESCRIBE_EARLIER_VISITS], migrations.RunSQL.noop),
    ]
