import csv
import io

from django.test import Client
from lxml import html


def signed_in(account, **options):
    """A test client with the account's session."""
    client = Client(**options)
    client.force_login(account)
    return client


def text_of(response):
    """What a reader sees, with runs of white space as one space."""
    return " ".join(" ".join(html.fromstring(response.content.decode()).itertext()).split())


def press(client, response, button, **typed):
    """Send the form that holds this button as a browser would, and follow any redirect."""
    document = html.fromstring(response.content.decode())
    (element,) = document.xpath("//button[normalize-space() = $label]", label=button)
    form = next(element.iterancestors("form"))
    values = dict(form.form_values()) | typed
    if element.get("name"):
        values[element.get("name")] = element.get("value")
    return client.post(form.action or response.request["PATH_INFO"], values, follow=True)


def csv_rows(response):
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))
