import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    """Takes over a table that `crawls` made."""

    dependencies = [("crawls", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Host",
                    fields=[
                        ("name", models.TextField(primary_key=True, serialize=False)),
                        ("shares", models.JSONField(default=list)),
                        (
                            "resume_at",
                            models.FloatField(default=0, help_text="Seconds since the epoch."),
                        ),
                        ("used_at", models.DateTimeField(default=django.utils.timezone.now)),
                    ],
                    options={"db_table": "crawls_host"},
                ),
            ]
        ),
    ]
