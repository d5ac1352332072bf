from django.db import migrations, models

MEASURE = """
UPDATE imports_watch SET held_bytes = (
    SELECT coalesce(sum(length(url)), 0) FROM imports_watchedurl
    WHERE watch_id = imports_watch.id AND waiting IS NOT NULL
) WHERE held > 0
"""


class Migration(migrations.Migration):
    dependencies = [("watches", "0001_initial")]
    operations = [
        migrations.AddField(
            model_name="watch",
            name="held_bytes",
            field=models.BigIntegerField(default=0, help_text="The length of those URLs."),
        ),
        migrations.RunSQL(MEASURE, migrations.RunSQL.noop),
    ]
