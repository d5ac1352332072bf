from importlib import import_module

from django.db import migrations, models

(LOG,) = import_module("django.contrib.admin.migrations.0001_initial").Migration.operations
ACCOUNT = models.ForeignKey("accounts.account", models.CASCADE, verbose_name="user")


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial"), ("contenttypes", "__first__")]

    operations = [
        migrations.CreateModel(
            LOG.name,
            [(name, ACCOUNT if name == "user" else field) for name, field in LOG.fields],
            LOG.options,
            LOG.bases,
            LOG.managers,
        )
    ]
