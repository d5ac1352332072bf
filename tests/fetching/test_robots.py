import pytest

from fetching import engine_robots
from fetching.robots import Rules
from providers import engines

pytestmark = pytest.mark.once
SITE = "https://example.com"


@pytest.mark.parametrize(
    ("text", "path", "allowed"),
    [
        ("User-agent: crawlme bot\nDisallow: /", "/a", False),
        ("User-agent: CrawlMe-News\nDisallow: /", "/a", True),
        ("User-agent: *bot\nDisallow: /", "/a", True),
        ("Disallow: /\nUser-agent: *\nAllow: /b", "/a", True),
        ("User-agent: *\nDisallow: /\nUser-agent: CrawlMe\nDisallow:", "/a", True),
        ("User-agent: CrawlMe\nDisallow:\nUser-agent: *\nDisallow: /", "/a", True),
        ("User-agent: *\nDisallow: /\nUser-agent: CrawlMe", "/a", True),
        (
            "User-agent: CrawlMe\nSitemap: /s.xml\nNoindex: /\nUser-agent: x\nDisallow: /",
            "/a",
            False,
        ),
        ("User-agent: CrawlMe\nAllow: /b\nUser-agent: CrawlMe\nDisallow: /a", "/a", False),
        ("useragent *\rdisalow /a # old", "/a", False),
        ("User-agent: *\nDisallow: /*?", "/a?", False),
        ("User-agent: *\nDisallow: /café", "/caf%C3%A9", False),
        ("User-agent: *\nDisallow: /a%2Fb", "/a/b", True),
        ("User-agent: *\nDisallow: /a\nAllow: /a", "/a", True),
        ("User-agent: *\nAllow: /a\nDisallow: /*.htm$", "/a.htm", False),
    ],
)
def test_groups_and_rules(text, path, allowed):
    assert Rules(text).allows_us(SITE + path) is allowed


def test_each_engine_obeys_its_own_group():
    rules = Rules(
        "User-agent: Googlebot\nUser-agent: msnbot\nUser-agent: Yandex\nAllow: /\n"
        "User-agent: Googlebot-Image\nUser-agent: YandexBot\nUser-agent: *\nDisallow: /"
    )

    assert [e for e in engines.NAMES if rules.allows_engine(f"{SITE}/a", e)] == ["google", "bing"]
    assert not rules.allows_us(f"{SITE}/a")
    assert tuple(engine_robots.NAMES) == engines.NAMES


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("User-agent: *\nDisallow: /a\nCrawl-delay: 2.5", 2.5),
        ("User-agent: Other\nCrawl-delay: 30\n\nUser-agent: *\nDisallow: /a", 0),
        ("User-agent: *\nCrawl-delay: 1\n\nUser-agent: Other\nCrawl-delay: 30", 1),
        ("User-agent: *\nCrawl-delay: 9\nAllow: /\nUser-agent: CrawlMe\nAllow: /", 0),
        ("User-agent: *\nCrawl-delay: nan\nCrawl-delay: -1\nCrawl-delay: soon", 0),
    ],
)
def test_a_delay_is_for_the_agents_named_above_it(text, seconds):
    assert Rules(text).crawl_delay == seconds
