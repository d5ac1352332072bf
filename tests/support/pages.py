import csv
import io
import time

from django.test import Client
from lxml import html

from accounts.people import members, users
from dashboard.shared.access import ACTING_FROM
from dashboard.sign_in.adapter import SIGNED_IN_AT
from tests.support.accounts import joined


def signed_in(account, role=None, **options):
    """A test client with the session of the account's first owner, or of a new person in `role`.

    Its `user` is that person.
    """
    client = Client(**options)
    client.user = joined(account, role) if role else members.first_owner(account)
    if not client.user.has_usable_password():  # Nobody gets a session without one.
        users.set_password(client.user, "none that can be typed")
    client.force_login(client.user)
    session = client.session
    session.update({ACTING_FROM: account.pk, SIGNED_IN_AT: time.time()})
    session.save()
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


def link(response, rel):
    """The pager's address for "next" or "prev"."""
    return html.fromstring(response.text).xpath(f'//a[@rel="{rel}"]/@href')[0]
