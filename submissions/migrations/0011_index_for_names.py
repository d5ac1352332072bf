from django.db import migrations

from core.db import text_indexes


class Migration(migrations.Migration):
    dependencies = [("submissions", "0010_name_the_margin")]

    operations = [text_indexes.add("submissions_batch", "name")]
