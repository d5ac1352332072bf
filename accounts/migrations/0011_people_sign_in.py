from django.db import migrations

# django-axes counted failed sign-ins, as allauth does now.
AXES_TABLES = ["accessattemptexpiration", "accessattempt", "accessfailurelog", "accesslog"]


class Migration(migrations.Migration):
    dependencies = [("accounts", "0010_people_own_accounts")]

    operations = [
        migrations.DeleteModel("Invitation"),
        migrations.RenameModel("NewInvitation", "Invitation"),
        migrations.RemoveField("account", "password"),
        migrations.RemoveField("account", "last_login"),
        migrations.RunSQL([f"DROP TABLE IF EXISTS axes_{table}" for table in AXES_TABLES]),
    ]
