"""An agency could choose the password of each customer that it has so far."""

import django.db.models.deletion
from django.db import migrations, models

CUSTOMERS = (
    "UPDATE accounts_user SET known_to_id = (SELECT min(a.reseller_id) FROM accounts_membership m"
    " JOIN accounts_account a ON a.id = m.account_id WHERE m.user_id = accounts_user.id)"
)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0014_agency_hosts")]

    operations = [
        migrations.AddField(
            model_name="user",
            name="known_to",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                editable=False,
                help_text="An account whose people may hold a way to sign in as this person.",
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="accounts.account",
            ),
        ),
        migrations.RunSQL(CUSTOMERS),
    ]
