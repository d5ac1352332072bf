"""Page checks come from `imports`, and a tally is now status counts. The tables stay."""

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

from core.db import content_types


class Migration(migrations.Migration):
    dependencies = [
        ("contenttypes", "0002_remove_content_type_name"),
        ("imports", "0003_watches_and_page_checks_leave"),
        ("submissions", "0006_rates_of_running_drips"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="PageCheck",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True,
                                primary_key=True,
                                serialize=False,
                                verbose_name="ID",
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
                        (
                            "account",
                            models.OneToOneField(
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="+",
                                to="accounts.account",
                            ),
                        ),
                        (
                            "cooling",
                            models.JSONField(
                                default=dict, help_text="Origins to leave alone, and until when."
                            ),
                        ),
                        (
                            "failures",
                            models.JSONField(
                                default=dict, help_text="Rows that did not load, and how often."
                            ),
                        ),
                        (
                            "due_at",
                            models.DateTimeField(
                                default=django.utils.timezone.now,
                                help_text="When a worker may next take it.",
                            ),
                        ),
                    ],
                    options={
                        "db_table": "imports_pagecheck",
                    },
                ),
                migrations.AlterModelTable(
                    name="tally",
                    table="submissions_tally",
                ),
                migrations.RenameModel(
                    old_name="Tally",
                    new_name="StatusCounts",
                ),
                migrations.AlterField(
                    model_name="statuscounts",
                    name="of_customers",
                    field=models.BooleanField(help_text="A reseller's second row."),
                ),
                migrations.AlterField(
                    model_name="delivery",
                    name="answers",
                    field=models.TextField(
                        db_default="[]", help_text="See `submissions.reports.history`."
                    ),
                ),
                migrations.AlterField(
                    model_name="delivery",
                    name="row_ids",
                    field=models.TextField(
                        db_default="[]", help_text="See `submissions.reports.history`."
                    ),
                ),
            ],
        ),
        content_types.follow(
            {
                "imports.pagecheck": "submissions.pagecheck",
                "submissions.tally": "submissions.statuscounts",
            }
        ),
    ]
