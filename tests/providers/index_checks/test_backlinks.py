from datetime import timedelta

import pytest

from core.options import set_option
from providers.backlinks import checking
from providers.index_checks import buying
from providers.models import BoughtCheck
from submissions.models import Earning
from tests.support.accounts import error_of
from tests.support.dispatch import drain
from tests.support.pages import press, signed_in, text_of
from tests.support.providers.paid import SpeedyIndexService
from tests.support.sitemaps.site import Site
from tests.support.stand_in import Answer

URLS = [f"https://blog.example.org/{n}" for n in range(4)]
TARGET = "https://shop.example.com/sale"


@pytest.fixture
def seller(clock, offer):
    seller = offer(SpeedyIndexService())
    seller.indexed = set(URLS[:3])
    return seller


def work(clock):
    for _ in range(4):
        buying.CHECKING.run_due()
        clock.shift(timedelta(minutes=6))


def ask(api, **more):
    return api.post("index-checks", {"urls": URLS, **more})


def test_a_check_is_priced_first_bought_once_and_refunded_if_unanswered(clock, api, seller):
    assert ask(api).json()["data"]["offer"] == {"urls": URLS, "unit_price": 0.25, "cost": 1}
    assert error_of(ask(api, max_cost=0.99)) == (422, "VALIDATION_ERROR")
    assert error_of(ask(api.named(scopes=["sites"]), max_cost=1))[0] == 403
    assert api.balance == 1000
    seller.dropped.add(URLS[0])
    seller.lose_next_reply()

    assert ask(api, max_cost=1).json()["data"]["bought"]["cost"] == 1
    assert "bought" not in ask(api, max_cost=1).json()["data"]
    work(clock)

    known = api.post("index-status", {"urls": URLS}).json()["data"]["pages"]
    assert [page["status"] for page in known] == ["unknown", "indexed", "indexed", "not_indexed"]
    assert (api.balance, len(seller.checks.jobs), seller.taken) == (999.25, 1, [])
    assert list(Earning.objects.values_list("urls", "credits")) == [(0, 75)]
    assert ask(api).json()["data"]["offer"]["urls"] == URLS[:1]


@pytest.mark.parametrize("trouble", [{"balance": 0}, {"working": True}])
def test_a_check_that_the_provider_does_not_make_is_refunded(clock, api, seller, trouble):
    vars(seller.checks).update(trouble)
    ask(api, max_cost=1)
    work(clock)
    clock.shift(timedelta(days=1))
    work(clock)

    assert (api.balance, BoughtCheck.objects.count()) == (1000, 0)


def test_a_batch_shows_its_share_and_resends_the_rest_once(clock, api, seller):
    set_option("poll_seconds", 0)
    batch = api.submit(URLS).json()["data"]["batch_id"]
    drain()
    browser, resend = signed_in(api.account), {"not_indexed": True}
    assert "NOTHING_TO_RESUBMIT" in api.post(f"batches/{batch}/resubmit", resend).text

    press(browser, browser.get(f"/batches/{batch}/buy-checks"), "Buy the checks")
    work(clock)

    share = {"indexed": 3, "not_indexed": 1, "unknown": 0, "percent": 75}
    assert api.data(f"batches/{batch}/index") == share
    assert "75% indexed" in text_of(browser.get(f"/batches/{batch}"))
    address = f"/batches/{batch}/resubmit?not_indexed"
    assert "Resubmit 1 URL" in text_of(browser.get(address))
    browser.post(address, {"cost": 100})
    drain()
    assert "NOTHING_TO_RESUBMIT" in api.post(f"batches/{batch}/resubmit", resend).text
    assert (seller.taken, api.balance) == ([*URLS, URLS[3]], 994)


def test_each_link_is_looked_for_weekly_with_its_rel(clock, api, start):
    def page(body, **headers):
        return Answer(200, f"<title>A post</title>{body}", {"Content-Type": "text/html", **headers})

    blog, link = start(Site()), f'<a href="{TARGET}">Sale</a>'
    paid = '<a rel="Sponsored noopener" href="http://www.shop.example.com/sale/?utm_source=a">A</a>'
    expected = {
        "/plain": (page(paid + link), ("linked", None, True)),
        "/paid": (page(paid), ("linked", "sponsored noopener", False)),
        "/meta": (page(f'<meta name="robots" content="nofollow">{link}'), ("linked", None, False)),
        "/header": (page(link, **{"X-Robots-Tag": "none"}), ("linked", None, False)),
        "/moved": (Answer(301, "", {"Location": "/plain"}), ("linked", None, True)),
        "/text": (page(f"{TARGET}<!-- {link} -->"), ("missing", None, None)),
        "/gone": (Answer(410), ("gone", None, None)),
        "/shut": (Answer(403), ("unreadable", None, None)),
    }
    for path, (answer, _) in expected.items():
        blog[path] = answer
    for _ in range(2):
        api.post("backlinks", {"urls": list(map(blog.at, expected)), "target": TARGET})
    checking.CHECKING.run_due()

    links = api.data("backlinks")["backlinks"][::-1]
    assert [(k["state"], k["rel"], k["followed"]) for k in links] == [
        found for _, found in expected.values()
    ]
    assert 'rel="sponsored noopener"' in text_of(signed_in(api.account).get("/backlinks"))

    blog["/paid"] = page("No link")
    clock.shift(timedelta(days=7, minutes=1))
    checking.CHECKING.run_due()
    lost = api.data("backlinks", state="missing")["backlinks"]
    assert [bool(one["linked_at"]) for one in lost] == [False, True]


def test_the_sidebar_leads_to_the_backlinks(api):
    assert 'href="/backlinks"' in signed_in(api.account).get("/batches").text
