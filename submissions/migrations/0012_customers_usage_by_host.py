from django.db import migrations, models

ADD_UP = (
    "UPDATE submissions_usage SET of_customers = true WHERE host = '/customers'",
    "INSERT INTO submissions_usage (account_id, day, host, of_customers, submitted, successful,"
    " failed, cancelled, spent, first_id, last_id)"
    " SELECT reseller_id, day, host, true, sum(submitted), sum(successful), sum(failed),"
    " sum(cancelled), sum(spent), min(first_id), max(last_id)"
    " FROM submissions_usage u JOIN accounts_account a ON a.id = u.account_id"
    " WHERE reseller_id IS NOT NULL AND host NOT IN ('/own', '/customers') GROUP BY 1, 2, 3",
)
TAKE_OUT = "DELETE FROM submissions_usage WHERE of_customers AND host <> '/customers'"


class Migration(migrations.Migration):
    dependencies = [("submissions", "0011_index_for_names")]
    operations = [
        migrations.RemoveConstraint("usage", "one_usage_row"),
        migrations.RemoveIndex("usage", "usage_by_host"),
        migrations.AddField("usage", "of_customers", models.BooleanField(db_default=False)),
        migrations.RunSQL(ADD_UP, TAKE_OUT),
        migrations.AddIndex(
            "usage",
            models.Index(fields=["account", "host", "day", "of_customers"], name="usage_by_host"),
        ),
        migrations.AddConstraint(
            "usage",
            models.UniqueConstraint(
                fields=("account", "of_customers", "day", "host"), name="one_usage_row"
            ),
        ),
    ]
