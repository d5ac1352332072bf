"""Each of these costs a crawl at most the page that does it."""

import gzip
import socket
import ssl
import time
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from core.http import addresses
from crawls.tasks import CRAWLING
from fetching import fetcher, robots
from tests.crawls.site import HTML, Site, page, redirect
from tests.support.stand_in import Answer


def raw(data):
    return lambda call: call.handler.wfile.write(data) and None


def endless(media_type, piece, pause=0):
    def answer(call):
        call.handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\n\r\n" % media_type)
        while True:
            call.handler.wfile.write(piece)
            time.sleep(pause)

    return answer


def crawl_past(crawler, answer, href="/bad", **parameters):
    """Return the bad page's result, having checked that the rest of the site was crawled."""
    crawler.site.pages |= {"/": page(href, "/a"), "/a": page("/b"), "/b": page(), "/bad": answer}
    crawl = crawler.run(**parameters)
    assert crawl["status"] == "completed"
    assert crawl.rows["/b"]["http_status"] == 200
    return crawl.rows[href]


@pytest.mark.once
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (redirect("/bad"), "loop"),
        (lambda call: redirect(f"{call.target}?x"), "loop"),
        (redirect("javascript:alert(1)"), "not a web address"),
        (redirect("http://[x/"), "not a web address"),
        (Answer(302), "not a web address"),
        (endless(b"text/html", b"<p>" * 30_000), "larger than"),
        (lambda call: None, "cut off"),
        (raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n<p>"), "cut off"),
        (raw(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"), "malformed"),
        (raw(b"SSH-2.0\r\n"), "malformed"),
        (Answer(200, "<p>plain", {"Content-Encoding": "gzip"}), "malformed"),
        (Answer(200, "", {"X-Filler": "x" * 100_000}), "malformed"),
        (Answer(999), "HTTP 999"),
    ],
)
def test_a_page_that_breaks_the_rules_fails_unbilled(crawler, answer, cause):
    assert cause in crawl_past(crawler, answer)["problem"]
    assert crawler.spent == 3


@pytest.mark.once
def test_a_body_that_trickles_meets_the_deadline(crawler, monkeypatch):
    page_of = fetcher.Fetcher.open

    def hurried(self, url, **options):
        return page_of(self, url, **options, seconds=0.2 if url.endswith("/bad") else None)

    monkeypatch.setattr(fetcher.Fetcher, "open", hurried)

    assert "within 0.2 seconds" in crawl_past(crawler, endless(b"text/html", b" ", 0.02))["problem"]


@pytest.mark.once
def test_a_compression_bomb_is_not_unpacked(crawler):
    packer = gzip.zlib.compressobj(wbits=31)
    bomb = b"".join(packer.compress(bytes(2**20)) for _ in range(120)) + packer.flush()
    tracemalloc.start()
    try:
        result = crawl_past(crawler, Answer(200, bomb, HTML | {"Content-Encoding": "gzip"}))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert "larger than" in result["problem"]
    assert peak < 60 * 2**20


@pytest.mark.once
def test_a_video_without_an_ending_is_not_downloaded(crawler):
    result = crawl_past(crawler, endless(b"video/mp4", b"\0" * 1000, 0.01), output_format="html")

    assert (result["content_type"], result["problem"]) == ("video/mp4", None)
    assert result["content_status"] == "failed"


def test_odd_bytes_anywhere_are_stored_safely(crawler):
    body = b"<title>a\0b&#xD800;&#0;\xff</title><link rel=canonical href='/\0\xff'><a href='/\0'>"
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=\xff\r\n"
    head += b"Link: <\xff>; rel=canonical"

    result = crawl_past(crawler, raw(head + b"\r\n\r\n" + body), output_format="html")

    assert result["title"] == "a\ufffdb\ufffd\ufffdÿ"


@pytest.mark.once
@pytest.mark.parametrize("output_format", ["html", "markdown"])
def test_markup_nested_without_end(crawler, output_format):
    body = "<div><b><table><td>" * 20_000 + "<a href=/deep>"

    result = crawl_past(crawler, Answer(200, body, HTML), output_format=output_format)

    assert result["content_status"] == "fetched"


@pytest.mark.once
def test_a_redirect_in_raw_bytes_keeps_them(crawler, site):
    site.pages["/caf%C3%A9"] = page()

    moved = raw("HTTP/1.1 301 Moved\r\nLocation: /café\r\n\r\n".encode())

    assert crawl_past(crawler, moved)["http_status"] == 200


def test_a_page_with_100_000_links(crawler, site):
    site.pages = {"/": page(*(f"/{n}" for n in range(100_001)))}
    crawl_id = crawler.start(depth=1, max_items=100_000)

    CRAWLING.run_due()

    crawl = crawler.read(crawl_id, limit=10_000)
    assert (crawl.ending, crawl["coverage"]["items_found"]) == (("completed", "max_items"), 100_000)
    assert crawl.paths == [f"/{n}" for n in range(10_000)]


@pytest.mark.once
def test_an_endless_calendar_runs_out(crawler):
    def month(call):
        year, number = map(int, call.query.get("month", "").split("-"))
        return page(f"?month={year + number // 12}-{number % 12 + 1:02}")

    crawl_past(crawler, month, f"/bad?month={datetime.now(UTC).year + 4}-01")

    assert crawler.spent == 3 + 24


@pytest.mark.once
def test_a_relative_link_that_nests_for_ever_runs_out(crawler, site):
    site.pages = {f"/{'more/' * n}": page("more/") for n in range(30)}

    assert len(crawler.run().paths) == 4


@pytest.mark.once
@pytest.mark.parametrize(
    "answer",
    [
        Answer(401),
        Answer(200, "<!doctype html><p>Not found", HTML),
        Answer(200, bytes(range(256))),
        Answer(200, "User-agent: otherbot\nDisallow: /\n\nUser-agent: *\nCrawl-delay: soon"),
        redirect("/robots.txt"),
        endless(b"text/plain", b"# filler\n" * 1000),
    ],
)
def test_a_robots_file_that_forbids_us_nothing(crawler, site, answer):
    site.pages["/robots.txt"] = answer

    assert crawl_past(crawler, page())["http_status"] == 200


@pytest.mark.once
@pytest.mark.parametrize(
    ("line_end", "codec"), [("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\r\n", "utf-16")]
)
def test_a_robots_file_holds_however_it_was_saved(crawler, site, line_end, codec):
    rules = f"User-agent: *{line_end}Disallow: /café{line_end}"
    site.pages["/robots.txt"] = Answer(200, rules.encode(codec))

    assert crawl_past(crawler, page(), "/caf%C3%A9")["problem"] == "robots.txt forbids it"


@pytest.mark.once
def test_a_bad_certificate(crawler, tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=shop.example.com")
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (tmp_path / "site.pem").write_bytes(
        certificate.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "site.pem")
    with Site() as secure:
        secure.server.finish_request = lambda plain_socket, _: shake_hands(context, plain_socket)

        result = crawl_past(crawler, None, secure.at("/x").replace("http:", "https:"))

    assert "certificate" in result["problem"]


def shake_hands(context, plain_socket):
    with pytest.raises(OSError), context.wrap_socket(plain_socket, server_side=True) as tls:  # noqa: PT011
        tls.recv(1)


@pytest.mark.once
def test_a_name_that_turns_private_after_the_check_is_not_reached(crawler, site, monkeypatch):
    site.pages = {"/": page("/a")}
    crawl_id = crawler.start()
    monkeypatch.setattr(addresses, "pinned_address", lambda host: None)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [(2, 1, 6, "", ("127.0.0.1", 0))])

    CRAWLING.run_due()

    assert "not a public address" in crawler.read(crawl_id)["error"]["detail"]
    assert site.calls == []


@pytest.mark.once
def test_each_of_many_subdomains_has_its_own_rules_though_few_are_kept(crawler, site, monkeypatch):
    monkeypatch.setattr(robots, "MAX_KEPT_CHARACTERS", 2500)
    hosts = [f"{n}.shop.example.com" for n in range(12)]
    site.pages = {
        "/": page(*(site.at(path, host) for path in ("/a", "/b") for host in hosts)),
        "/robots.txt": lambda call: Answer(
            200, f"User-agent: *\nDisallow: /{'ab'[len(call.host) % 2]}"
        ),
    }

    assert crawler.run().pages == (13, 12)
    assert sorted(site.requested) == ["/", *["/a"] * 2, *["/b"] * 10]


@pytest.mark.once
@pytest.mark.parametrize(
    "markup",
    [
        "".join(f"<b id={n}>" for n in range(3000)) + "<p>x" * 900_000,
        f"<base href=/{'x' * 2000}/>" + "<a href=y></a>" * 200_000,
    ],
    ids=["quadratic nesting", "a long base for many links"],
)
def test_markup_that_would_tie_up_the_worker_is_read_in_part(crawler, markup):
    result = crawl_past(crawler, Answer(200, f"<title>Knot</title>{markup}", HTML))

    assert result["title"] == "Knot"
    assert "only its beginning" in result["problem"]
