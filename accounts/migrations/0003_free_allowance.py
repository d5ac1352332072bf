import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_alert_page"),
    ]

    operations = [
        migrations.CreateModel(
            name="FreeUse",
            fields=[
                (
                    "tenant",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="accounts.account",
                    ),
                ),
                ("day", models.DateField(help_text="The last on which fetches were counted.")),
                ("fetches", models.BigIntegerField()),
                (
                    "unproved_fetches",
                    models.BigIntegerField(help_text="Those from hosts that it has not proved."),
                ),
                (
                    "kept_bytes",
                    models.BigIntegerField(help_text="Of unpaid rows that are never deleted."),
                ),
            ],
        ),
        migrations.AddField(
            model_name="account",
            name="free_fetches_per_day",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Overrides the options. A reseller's customers share it.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="account",
            name="free_storage_mb",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Overrides the options. A reseller's customers share it.",
                null=True,
                verbose_name="free storage in MB",
            ),
        ),
    ]
