from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("admin", "0003_logentry_add_action_flag_choices"),
        ("accounts", "0010_people_own_accounts"),
    ]

    operations = [
        migrations.AlterField(
            "logentry",
            "user",
            models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, verbose_name="user"),
        )
    ]
