import gzip
import socket
import time

import pytest

from core.http import addresses, outbound
from tests.support.stand_in import Answer, StandIn
from tests.support.stores import free_port

pytestmark = pytest.mark.once


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"),
        *("0.0.0.0", "224.0.0.1", "255.255.255.255", "192.0.0.9", "::", "::1", "fe80::1"),
        *("fc00::1", "ff0e::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_addresses_that_are_not_public(address):
    assert not addresses.is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34"])
def test_public_addresses(address):
    assert addresses.is_public(address)


def test_one_private_answer_refuses_the_whole_name(monkeypatch):
    answers = [(0, 0, 0, "", (address, 0)) for address in ("93.184.216.34", "10.0.0.1")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: answers)

    with pytest.raises(addresses.PrivateAddress):
        addresses.resolve("mixed.invalid")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
def test_a_customers_host_cannot_be_private(host):
    with StandIn() as server, pytest.raises(outbound.AddressRefused):
        outbound.call("GET", f"http://{host}:{server.port}/", seconds=20)
    assert server.calls == []


def test_a_redirect_is_checked_too():
    with (
        StandIn() as inner,
        StandIn(lambda call: Answer(302, headers={"Location": inner.url})) as outer,
        pytest.raises(outbound.AddressRefused),
    ):
        outbound.call("GET", outer.origin(), seconds=20, redirects=3)
    assert (len(outer.calls), inner.calls) == (1, [])


def test_the_environments_proxy_is_not_used(monkeypatch):
    with StandIn() as proxy, StandIn(lambda call: Answer(200, "direct")) as server:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert outbound.call("GET", server.origin(), seconds=20).body == b"direct"
    assert proxy.calls == []


def test_the_size_cap_counts_decompressed_bytes():
    bomb = Answer(200, gzip.compress(bytes(5_000_000)), {"Content-Encoding": "gzip"})
    with StandIn(lambda call: bomb) as server, pytest.raises(outbound.ReplyTooLarge):
        outbound.call("GET", server.origin(), seconds=20, max_bytes=100_000)


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_trickle_ends_at_the_deadline(start):
    def trickle(call):
        call.handler.wfile.write(start)
        while True:
            call.handler.wfile.write(b"x")
            time.sleep(0.02)

    with StandIn(trickle) as server, pytest.raises(outbound.CallFailed, match="time"):
        outbound.call("GET", server.origin(), seconds=0.3)


def test_a_request_that_may_have_arrived_is_told_from_one_that_did_not():
    with pytest.raises(outbound.NotSent):
        outbound.call("POST", f"http://127.0.0.1:{free_port()}/", seconds=20, trusted=True)
    with StandIn(lambda call: None) as server, pytest.raises(outbound.NoReply):
        outbound.call("POST", server.url, seconds=20, trusted=True)
