"""Watches go to `watches`, and page checks to `submissions`. The tables stay."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("imports", "0002_jobs"),
    ]

    operations = [
        migrations.RenameField(
            model_name="pagecheck",
            old_name="resting",
            new_name="cooling",
        ),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.DeleteModel(
                    name="PageCheck",
                ),
                migrations.DeleteModel(
                    name="WatchBatch",
                ),
                migrations.DeleteModel(
                    name="Round",
                ),
                migrations.DeleteModel(
                    name="WatchedUrl",
                ),
                migrations.DeleteModel(
                    name="WatchedSitemap",
                ),
                migrations.DeleteModel(
                    name="Watch",
                ),
            ],
        ),
    ]
