from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sites", "0002_pages"),
    ]

    operations = [
        migrations.AddField(
            model_name="site",
            name="monitor",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
    ]
