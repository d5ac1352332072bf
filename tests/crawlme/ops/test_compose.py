"""What `docker/` sets up, as far as that can be run without Docker."""

from contextlib import suppress

import pytest
import requests
import urllib3
import yaml

from tests.support.certificates import self_signed
from tests.support.nginx import DOMAIN, VISITOR, Nginx
from tests.support.service import ROOT
from tests.support.stand_in import Answer, StandIn
from tests.support.stores import wait_until

# `make test` alone needs no nginx.
pytestmark = pytest.mark.production_stores


@pytest.fixture
def nginx():
    def echo(call):
        return Answer(200, f"{call.host} {call.headers['X-Forwarded-For']}")

    with StandIn(echo) as web, Nginx(web.port, placeholder=True) as nginx:
        yield nginx


def visit(nginx, host, certificate, method="GET", **headers):
    """Over IPv6. None unless nginx shows that very certificate."""
    pool = urllib3.HTTPSConnectionPool(
        "::1", nginx.port, server_hostname=host, ca_certs=str(certificate), retries=False
    )
    with pool, suppress(urllib3.exceptions.SSLError, urllib3.exceptions.ProtocolError):
        return pool.request(method, "/", headers={"Host": host, **headers})
    return None


def test_it_starts_with_no_certificate_and_takes_real_ones_later(nginx, tmp_path):
    def issue(name, names):
        (tmp_path / name).mkdir()
        return self_signed(tmp_path / name, names)

    assert visit(nginx, DOMAIN, nginx.certificate).data.decode() == f"{DOMAIN} ::1"
    challenge = nginx.folder / "acme/.well-known/acme-challenge/token"
    challenge.parent.mkdir(parents=True)
    challenge.write_text("proof")
    for address in ("127.0.0.1", "[::1]"):
        url = f"http://{address}:{nginx.plain_port}/.well-known/acme-challenge/token"
        assert requests.get(url, headers={"Host": "seo.agency.example"}).text == "proof"

    main, _ = issue("main", f"DNS:{DOMAIN}")
    agency, agency_key = issue("agency", "DNS:seo.agency.example,DNS:*.clients.example")
    assert not visit(nginx, DOMAIN, main)
    assert nginx.use_certificate(main.parent) == nginx.use_certificate(agency.parent) == ""
    for host, shown in {
        DOMAIN: main,
        "seo.agency.example": agency,
        "a.clients.example": agency,
    }.items():
        answers = []
        wait_until(lambda: answers.append(visit(nginx, host, shown)) or answers[-1])  # noqa: B023
        assert answers[-1].data.decode() == f"{host} ::1"

    kept = (nginx.folder / "tls/privkey.pem").read_text()
    agency_key.replace(main.parent / "privkey.pem")
    assert "Nothing was changed" in nginx.use_certificate(main.parent)
    assert (nginx.folder / "tls/privkey.pem").read_text() == kept


def test_each_ipv6_network_has_limits_of_its_own(nginx):
    def post(address):
        return visit(nginx, DOMAIN, nginx.certificate, "POST", **{VISITOR: address})

    # The 0a is a line feed, which a pattern over the address's bytes could trip on.
    assert any(post(f"2001:db8:0:a::{n:x}").status == 429 for n in range(1, 200))
    for n in range(5):
        neighbour = post(f"2001:db8:0:b::{n + 1}")
        assert neighbour.data.decode() == f"{DOMAIN} 2001:db8:0:b::{n + 1}"


def test_the_proxys_only_way_out_has_ipv6_and_its_files_are_mounted():
    compose = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())
    services, networks = compose["services"], compose["networks"]

    def ways_out(name):
        return [networks[n] for n in services[name]["networks"] if not networks[n].get("internal")]

    assert [network.get("enable_ipv6") for network in ways_out("proxy")] == [True]
    assert all(map(ways_out, ("web", "worker")))
    for name in ("nginx.conf", "site.conf", "tls"):
        assert f"./{name}:/etc/nginx/{name}:ro" in services["proxy"]["volumes"]
