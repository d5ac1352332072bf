import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from lxml import html

from imports import feeding
from imports.models import Import
from imports.sources import uploads
from tests.imports.support import numbered, read_files
from tests.support.accounts import AccountFactory
from tests.support.pages import signed_in, text_of

LINKS = b"From,To\nhttps://a.example/,https://b.example/\nhttps://c.example/,oops\n"


@pytest.fixture
def account(audited):
    return AccountFactory(sandbox=True)


def send(client, page, action, **changes):
    """Post the page's form for this action, as a browser would."""
    (form,) = html.fromstring(page.content).xpath(f"//form[contains(@action, '{action}')]")
    return client.post(form.action, dict(form.form_values()) | changes, follow=True)


def upload(client, content, **fields):
    form = {"file": SimpleUploadedFile("links.csv", content), **fields}
    return client.post("/imports/upload", form)


def test_a_file_is_uploaded_previewed_paid_for_once_and_cancelled(account):
    client = signed_in(account)
    address = upload(client, LINKS, key="form-1").url
    assert upload(client, LINKS, key="form-1").url == address
    assert "Reading it" in text_of(client.get(address))
    read_files()

    assert "Choose at least one" in text_of(send(client, client.get(address), "columns"))
    send(client, client.get(address), "columns", columns=["1", "2"])
    read_files()
    preview = client.get(address)
    assert "Submit for 3 credits" in text_of(preview)
    assert "It does not start with http:// or https:// and a host. oops" in text_of(preview)

    send(client, preview, "confirm")
    paid = send(client, preview, "confirm")
    account.refresh_from_db()
    assert ("Paid 3 credits for 3 URLs" in text_of(paid), account.balance) == (True, 997_00)

    feeding.ADVANCING.run_due()
    send(client, paid, "cancel")
    feeding.ADVANCING.run_due()
    account.refresh_from_db()
    assert ("Cancelled" in text_of(client.get("/imports")), account.balance) == (True, 1000_00)


def test_a_form_that_is_used_again_takes_another_file(account):
    client = signed_in(account)

    assert upload(client, LINKS, key="k").url != upload(client, numbered(1).encode(), key="k").url


def test_a_file_that_is_empty_or_too_large_is_refused(account, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_FORM_BYTES", 1000)
    client = signed_in(account)

    assert "empty" in text_of(upload(client, b""))
    large = upload(client, b"x" * 1001)
    assert (large.status_code, "over 100 MB" in text_of(large)) == (413, True)
    assert not Import.objects.exists()
