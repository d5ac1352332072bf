from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0002_leases_and_dead_endpoints"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("event__in", ("import.ended", "watch.failed", "webhook.test"))),
                fields=["endpoint"],
                name="free_messages",
            ),
        ),
    ]
