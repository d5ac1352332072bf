"""Receivers behind TLS, with certificates from an authority that the operator has named."""

from datetime import UTC, datetime

import pytest
import trustme

from core.http.outbound import tls_context
from tests.support.webhooks import Receiver, send_webhooks
from webhooks.models import Endpoint

pytestmark = pytest.mark.once
HOST = "hooks.example.com"


@pytest.fixture
def authority(tmp_path, monkeypatch):
    """An intermediate one, as public certificates have."""
    root = trustme.CA()
    root.cert_pem.write_to_path(tmp_path / "root.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "root.pem"))
    tls_context.cache_clear()
    yield root.create_child_ca()
    tls_context.cache_clear()


def written(certificate, folder, whole_chain=True):
    chain = certificate.cert_chain_pems[: None if whole_chain else 1]
    path = folder / "receiver.pem"
    path.write_bytes(b"".join(pem.bytes() for pem in (certificate.private_key_pem, *chain)))
    return path, path


def message_after_a_try(api, hook):
    send_webhooks()
    [message] = api.data(f"{hook}/messages")["messages"]
    return message


def test_an_event_arrives_signed_and_names_its_host_in_the_handshake(api, authority, tmp_path):
    with Receiver(certificate=written(authority.issue_cert("*.example.com"), tmp_path)) as receiver:
        named = []
        receiver.tls.sni_callback = lambda _socket, name, _context: named.append(name)
        hook = receiver.subscribe(api)
        api.post(f"{hook}/test")

        message = message_after_a_try(api, hook)

    assert (message["status"], receiver.events()) == ("DELIVERED", [message["payload"]])
    assert named == [HOST]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("expired", "certificate has expired"),
        ("other host", "Hostname mismatch"),
        ("no chain", "unable to get local issuer"),
        ("unknown authority", "unable to get local issuer"),
    ],
)
def test_a_bad_certificate_gets_nothing_until_it_is_mended(api, authority, tmp_path, fault, cause):
    bad = (trustme.CA() if fault == "unknown authority" else authority).issue_cert(
        "other.example.com" if fault == "other host" else HOST,
        not_after=datetime(2020, 1, 1, tzinfo=UTC) if fault == "expired" else None,
    )
    with Receiver(certificate=written(bad, tmp_path, fault != "no chain")) as receiver:
        hook = receiver.subscribe(api)
        api.post(f"{hook}/test")

        message = message_after_a_try(api, hook)
        assert (message["status"], receiver.calls) == ("PENDING", [])
        assert cause in message["attempts"][0]["detail"]

        receiver.tls.load_cert_chain(*written(authority.issue_cert(HOST), tmp_path))
        api.post(f"{hook}/messages/{message['id']}/resend")
        assert message_after_a_try(api, hook)["status"] == "DELIVERED"


def test_a_receiver_without_tls_is_never_called_in_the_clear_instead(api, receiver):
    hook = receiver.subscribe(api)
    Endpoint.objects.update(url=receiver.address.replace("http:", "https:"))
    api.post(f"{hook}/test")

    [attempt] = message_after_a_try(api, hook)["attempts"]

    assert (attempt["detail"], receiver.calls) == ("The call failed: the TLS handshake failed.", [])
