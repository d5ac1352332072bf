import django.db.models.deletion
from django.db import migrations, models

import accounts.models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0013_trials_and_closing"),
    ]

    operations = [
        migrations.AddField(
            model_name="account",
            name="api_access_denied_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.CreateModel(
            name="AgencyHost",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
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
                ("name", models.CharField(max_length=253)),
                ("token", models.CharField(default=accounts.models.new_host_token, max_length=32)),
                ("proved_at", models.DateTimeField(null=True)),
                ("approved_at", models.DateTimeField(null=True)),
                ("declined_at", models.DateTimeField(null=True)),
                (
                    "missing_since",
                    models.DateTimeField(null=True, verbose_name="proof missing since"),
                ),
                (
                    "due_at",
                    models.DateTimeField(help_text="The next look at its proof.", null=True),
                ),
                (
                    "reseller",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
            options={
                "verbose_name": "agency host name",
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("proved_at__isnull", False)),
                        fields=("name",),
                        name="one_owner_of_a_host",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            ("approved_at", None), ("proved_at__isnull", False), _connector="OR"
                        ),
                        name="proved_first",
                    ),
                ],
            },
        ),
    ]
