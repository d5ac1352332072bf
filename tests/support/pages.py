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
