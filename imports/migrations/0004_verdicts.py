from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("imports", "0003_watches_and_page_checks_leave"),
    ]

    operations = [
        migrations.AddField(
            model_name="import",
            name="keep_unindexable",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="import",
            name="stand_ins",
            field=models.IntegerField(
                default=0, help_text="Accepted in an unindexable one's place."
            ),
        ),
        migrations.AddField(
            model_name="import",
            name="unchecked",
            field=models.IntegerField(default=0, help_text="Accepted, but not looked at lately."),
        ),
        migrations.AddField(
            model_name="import",
            name="unindexable",
            field=models.IntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="chunk",
            name="kind",
            field=models.CharField(
                choices=[
                    ("upload", "Upload"),
                    ("urls", "Urls"),
                    ("doubts", "URLs that our last look at them left out"),
                    ("met", "Hashes of the URLs that earlier slices of reading met"),
                ],
                max_length=6,
            ),
        ),
        migrations.AlterField(
            model_name="import",
            name="state",
            field=models.CharField(
                choices=[
                    ("UPLOADING", "Uploading"),
                    ("READING", "Reading"),
                    ("NEEDS_COLUMNS", "Choose columns"),
                    ("READY", "Ready to confirm"),
                    ("CHECKING", "Checking pages"),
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
    ]
