from typing import Any

from django.db import migrations, models

from core import urls


def note_hosts(apps: Any, _: Any) -> None:
    """Where the start URL redirected, the crawl's pages are on that host, so both are noted."""
    crawls, visits = (apps.get_model("crawls", name).objects for name in ("Crawl", "Visit"))
    for pk, url in list(crawls.values_list("pk", "url")):
        landing = visits.filter(crawl=pk, number=0).values_list("redirected_to", flat=True)
        try:
            met = [urls.host_of(urls.normalize(one)) for one in (url, *landing) if one]
        except urls.InvalidUrl:
            continue
        hosts = sorted({host.removeprefix("www.") for host in met})
        crawls.filter(pk=pk).update(host=" ".join(hosts))


class Migration(migrations.Migration):
    dependencies = [("crawls", "0006_looks")]

    operations = [
        migrations.AddField(
            model_name="crawl",
            name="host",
            field=models.TextField(db_default="", help_text="It keeps to this and its subdomains."),
        ),
        migrations.RunPython(note_hosts, migrations.RunPython.noop),
    ]
