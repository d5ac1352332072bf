from django.db import migrations, models

from core.db import text_indexes


class Migration(migrations.Migration):
    dependencies = [("accounts", "0011_people_sign_in")]

    operations = [
        migrations.AddIndex(
            model_name="ledgerentry",
            index=models.Index(
                condition=models.Q(("note__gt", "")), fields=["id"], name="entries_with_notes"
            ),
        ),
        text_indexes.add("accounts_account", "name"),
        text_indexes.add("accounts_account", "email"),
    ]
