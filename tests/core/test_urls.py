import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.urls import InvalidUrl, host_of, normalize, origin_of, trim, with_scheme

pytestmark = pytest.mark.once
SITE = "https://example.com"


@pytest.mark.parametrize(
    ("entry", "normal"),
    [
        ("https://bücher.example/a", "https://xn--bcher-kva.example/a"),
        ("https://xn--bcher-kva.example/a", "https://xn--bcher-kva.example/a"),
        (f"{SITE}/caf%C3%A9", f"{SITE}/caf%C3%A9"),
        (f"{SITE}/caf%c3%a9", f"{SITE}/caf%C3%A9"),
        (f"{SITE}/café", f"{SITE}/caf%C3%A9"),
        (f"{SITE}/doc/a%2Fb", f"{SITE}/doc/a%2Fb"),
        (f"{SITE}/100%-wool", f"{SITE}/100%25-wool"),
        (f"{SITE}/a?off=5%", f"{SITE}/a?off=5%25"),
        (f"\ufeff\xa0{SITE}/a\u200b\r\n", f"{SITE}/a"),
        (f"\u202a{SITE}/a\u202c", f"{SITE}/a"),
        (f"{SITE}/a\u2069", f"{SITE}/a"),
        ("HTTPS://Example.COM:443", f"{SITE}/"),
        (f"{SITE}/a/../b/./c#top", f"{SITE}/b/c"),
        (f"{SITE}/price list?q=é", f"{SITE}/price%20list?q=%C3%A9"),
        ("http://www.example.com:8080/a/?b=1&a=2&utm_source=x",) * 2,
        (f"{SITE}/web/2020/https://other.example/",) * 2,
        (f"{SITE}/@name?mail=a@b",) * 2,
        ("https://example.com./a",) * 2,
        (f"{SITE}/{'a' * 2028}",) * 2,
    ],
)
def test_spellings_have_one_normal_form(entry, normal):
    assert normalize(trim(entry)) == normal


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("example.com/a", "http://"),
        ("ftp://example.com/", "http://"),
        ("https:example.com", "http://"),
        ("https:///example.com", "http://"),
        ("https://", "http://"),
        ("https://a..example/", "empty part"),
        ("https://.example/", "empty part"),
        ("https://a。。example/", "empty part"),
        ("https://user:secret@example.com/", "password"),
        ("https://@example.com/", "password"),
        ("https://exa mple.com/", "host"),
        ("https://example.com:99999/", "port"),
        (f"{SITE}/a https://example.com/b", "more than one"),
        (f"{SITE}/a\xa0HTTP://example.com/b", "more than one"),
        (f"https://{SITE}/a", "twice"),
        (f"{SITE},HTTP://other.example/", "more than one"),
        (f"https://{'a.' * 256}a/", "host is longer"),
        (f"{SITE}/a\nb", "control"),
        (f"{SITE}/a\tb", "control"),
        (f"{SITE}/a\x00", "control"),
        (f"{SITE}/\ud800", "broken"),
        (f"{SITE}/{'a' * 2029}", "longer"),
        (f"{SITE}/{'é' * 400}", "longer"),
    ],
)
def test_an_invalid_entry_is_told_why(entry, cause):
    with pytest.raises(InvalidUrl, match=cause):
        normalize(trim(entry))


@given(
    st.sampled_from(["example.com/", "bücher.example:80", "[::1]", ""]),
    st.text("%2eEfF5./\\?#@: é^|'\"{`a", max_size=14) | st.text(max_size=10),
)
def test_normalizing_twice_changes_nothing(start, rest):
    try:
        once = normalize(trim(f"https://{start}{rest}"))
    except InvalidUrl:
        return
    assert normalize(once) == once
    assert once.isascii()
    assert host_of(once) in origin_of(once)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" example.com:8443 ", "https://example.com:8443"),
        ("example.com/?to=http://other.example", "https://example.com/?to=http://other.example"),
        ("HTTP://example.com", "HTTP://example.com"),
        ("ftp://example.com", "ftp://example.com"),
    ],
)
def test_only_an_address_with_no_scheme_is_taken_for_https(typed, meant):
    assert with_scheme(typed) == meant
