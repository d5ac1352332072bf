"""What common platforms and ordinary mistakes do to a crawl, and what it bills for them."""

import secrets

import pytest

from core.options import set_option
from crawls import results
from crawls.models import Crawl
from crawls.results import Which
from tests.crawls.client import problem
from tests.crawls.site import HTML, page, redirect
from tests.support.stand_in import Answer

XML = {"Content-Type": "application/xml"}


def broken_links(site):
    """Each broken path, with the paths of the pages that link to it."""
    crawl = Crawl.objects.get()
    rows = results.read(crawl, -1, 100, Which.BROKEN_LINKS)
    holders = results.holders(crawl, {row.number for row in rows}, 10)
    return {
        row.url.removeprefix(site.origin()): [
            url.removeprefix(site.origin()) for url in holders[row.number].first
        ]
        for row in rows
    }


def test_links_that_are_machinery_are_neither_opened_nor_returned(crawler, site):
    machinery = [
        "/cdn-cgi/l/email-protection#a1b2",
        "/post?replytocom=6#respond",
        "/post?share=facebook&nb=1",
        "/wp-login.php?redirect_to=/post",
        "/blog/wp-admin/",
        "/trackback/",
        "/account/logout",
        "/?add-to-cart=12",
        "/cart/add?id=4",
        "/wishlist/index/add/product/3/",
        "/?orderby=price",
        "/login?next=/post",
        "/index.php?title=Tea&action=edit",
    ]
    pages = ["/post", "/cart-addons", "/share?share=2", "/shoes?orderby=price", "/wp-admin-tips"]
    pages += ["/docs/logout", "/glossary/trackback/"]
    site.pages = dict.fromkeys(pages, page()) | {"/": page(*machinery, *pages)}

    crawl = crawler.run()

    assert (crawl.paths, crawler.spent) == (pages, 8)
    assert sorted(site.requested) == sorted(["/", *pages])


@pytest.mark.parametrize("spelling", ["{};jsessionid={}", "{}?PHPSESSID={}", "{}?sid=a{}"])
def test_a_session_id_makes_no_new_url(crawler, site, spelling):
    def with_a_new_session(call):
        return page(*(spelling.format(path, secrets.token_hex(16)) for path in ("/", "/a", "/b")))

    site.pages = dict.fromkeys(["/", "/a", "/b"], with_a_new_session)

    crawl = crawler.run(max_pages=20)

    assert (crawl.paths, crawl.ending, crawler.spent) == (["/a", "/b"], ("completed", None), 3)


def test_cookies_last_for_one_pages_redirects(crawler, site):
    def behind_a_cookie(call):
        if call.headers.get("Cookie") == "lang=en":
            return page("/next")
        return Answer(302, headers={"Location": "/en/", "Set-Cookie": "lang=en; Path=/"})

    site.pages = {"/": page("/en/", "/loop"), "/en/": behind_a_cookie, "/next": page()}
    site.pages["/loop"] = redirect("/loop")

    crawl = crawler.run()

    assert (crawl.rows["/en/"]["http_status"], crawler.spent) == (200, 3)
    assert "search engines do not keep" in crawl.rows["/en/"]["problem"]
    assert "loop" in crawl.rows["/loop"]["problem"]
    assert [call.path for call in site.calls if "Cookie" in call.headers] == ["/en/"]


def test_a_cookie_does_not_follow_a_redirect_to_another_host(crawler, site):
    elsewhere = site.at("/there", "blog.shop.example.com")
    site.pages = {"/": page("/go"), "/there": page()}
    site.pages["/go"] = Answer(302, headers={"Location": elsewhere, "Set-Cookie": "a=1"})

    assert crawler.run().rows["/go"]["final_url"] == elsewhere
    assert not any("Cookie" in call.headers for call in site.calls)


@pytest.mark.parametrize("good_link_is_on", ["/", "/about", "/team"])
@pytest.mark.parametrize("at_once", [1, 8])
def test_when_one_spelling_fails_the_other_is_tried(crawler, site, good_link_is_on, at_once):
    set_option("crawl_host_concurrency", at_once)
    links = {"/": ["/guide", "/about"], "/about": ["/team"], "/team": ["/guide"]}
    links[good_link_is_on].append("/guide/")
    site.pages = {path: page(*hrefs) for path, hrefs in links.items()}
    site.pages |= {"/guide/": page("/guide/one"), "/guide/one": page("/guide/")}

    crawl = crawler.run()

    assert sorted(crawl.paths) == ["/about", "/guide", "/guide/", "/guide/one", "/team"]
    assert crawl.rows["/guide/"]["linked_from"] == site.at(good_link_is_on)
    assert broken_links(site) == {"/guide": ["/", "/team"]}
    assert len(site.requested) == len(set(site.requested)) == crawler.spent


def test_each_dead_spelling_has_its_own_holders(crawler, site):
    site.pages = {"/": page("/a", "/b"), "/a": page("/gone"), "/b": page("/gone/")}

    crawler.run()

    assert broken_links(site) == {"/gone": ["/a"], "/gone/": ["/b"]}


def test_a_spelling_that_works_is_the_only_one_opened(crawler, site):
    site.pages = {"/": page("/a/", "/a"), "/a/": page("/a")}

    crawl = crawler.run()

    assert (crawl.paths, site.requested, crawl["duplicates_removed"]) == (["/a/"], ["/", "/a/"], 2)


def test_files_are_checked_for_free_and_the_dead_ones_listed(crawler, site):
    pdf = Answer(200, "%PDF", {"Content-Type": "application/pdf"})
    site.pages = {
        "/": page("/manual.pdf", "/good.pdf", "/no-head.pdf"),
        "/good.pdf": pdf,
        "/no-head.pdf": lambda call: Answer(405) if call.method == "HEAD" else pdf,
    }

    crawl = crawler.run()

    assert broken_links(site) == {"/manual.pdf": ["/"]}
    assert [row["http_status"] for row in crawl["results"]] == [404, 200, 200]
    assert (crawl.ending, crawl.pages, crawler.spent) == (("completed", None), (1, 0), 1)
    assert [call.method for call in site.calls if call.path == "/good.pdf"] == ["HEAD"]


def test_no_more_files_are_checked_than_max_pages(crawler, site):
    site.pages = {"/": page(*(f"/{n}.zip" for n in range(20)))}

    crawl = crawler.run(max_pages=3)

    assert (len(crawl.paths), len(set(site.requested))) == (20, 4)


@pytest.mark.parametrize("headers", [XML, HTML])
def test_a_sitemap_as_the_start_gives_its_urls(crawler, site, headers):
    entries = "".join(f"<url><loc>{site.at(path)}</loc></url>" for path in ("/a", "/b"))
    site.pages = {"/map": Answer(200, f"<urlset>{entries}</urlset>", headers)}
    site.pages |= {"/a": page("/c"), "/b": page(), "/c": page()}

    crawl = crawler.run("/map")

    assert (crawl.ending, crawl.paths) == (("completed", None), ["/a", "/b", "/c"])


@pytest.mark.parametrize(
    ("start", "asked", "cause"),
    [
        (page("/a"), {"output_format": "html", "max_pages": 1}, "start page used up max_pages"),
        (Answer(200, "%PDF", {"Content-Type": "application/pdf"}), {}, "application/pdf"),
        (Answer(200, "<order/>", XML), {}, "read as a sitemap"),
    ],
)
def test_a_crawl_that_finds_nothing_names_the_true_cause(crawler, site, start, asked, cause):
    site.pages = {"/": start}

    crawl = crawler.run(**asked)

    assert crawl.ending == ("failed", "no_items_found")
    assert cause in crawl["error"]["detail"]


@pytest.mark.parametrize(
    ("limits", "paths", "reason"),
    [
        ({}, ["/", "/a"], None),
        ({"max_pages": 1}, ["/"], "max_pages"),
        ({"max_items": 1}, ["/"], "max_items"),
    ],
)
def test_include_start_returns_the_start_page_first(crawler, site, limits, paths, reason):
    menu = "<nav><a href=/a>Menu</a></nav>"
    site.pages = {path: Answer(200, f"{menu}<h1>At {path}</h1>", HTML) for path in ("/", "/a")}

    crawl = crawler.run(include_start=True, main_content=True, output_format="markdown", **limits)

    assert (crawl.paths, crawl.ending, crawler.spent) == (paths, ("completed", reason), len(paths))
    contents = [line["content"].strip() for line in crawler.download(crawl.id)]
    assert contents == [f"# At {path}" for path in paths]
    first = crawler.read(crawl.id, limit=1)
    rest = crawler.read(crawl.id, cursor=first["next_cursor"]).paths if paths[1:] else []
    assert first.paths + rest == paths


@pytest.mark.parametrize("body", [{"main_content": True}, {"include_start": "yes"}])
def test_a_flag_that_cannot_be_meant_is_refused(crawler, body):
    assert problem(crawler.post(**body)) == (422, "invalid_parameter")


@pytest.mark.parametrize(
    ("rules", "status"),
    [
        ("User-agent: CrawlMe/1.0\nDisallow: /", "failed"),
        ("User-agent: Crawl\nDisallow: /", "completed"),
        ("User-agent: CrawlMe\nCrawl-delay: 0\n\nUser-agent: Other\nDisallow: /", "failed"),
    ],
)
def test_robots_txt_is_read_as_google_reads_it(crawler, site, rules, status):
    site.pages = {"/robots.txt": Answer(200, rules), "/": page("/a")}

    assert crawler.run()["status"] == status
