from django.db import migrations, models


class Migration(migrations.Migration):
    """Changes names in the code, and no table."""

    dependencies = [("crawls", "0001_initial"), ("fetching", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.DeleteModel("Host"),
                migrations.AlterModelTable("Handover", "crawls_handover"),
                migrations.RenameModel("Handover", "CrawlSubmission"),
                migrations.AlterField(
                    "CrawlSubmission",
                    "crawl",
                    models.OneToOneField(
                        "crawls.crawl",
                        models.CASCADE,
                        primary_key=True,
                        related_name="submission",
                        serialize=False,
                    ),
                ),
                migrations.AlterField(
                    "CrawlSubmission",
                    "charge",
                    models.OneToOneField(
                        "accounts.charge", models.PROTECT, related_name="crawl_submission"
                    ),
                ),
            ]
        ),
    ]
