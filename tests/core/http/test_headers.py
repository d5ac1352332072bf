import time

import pytest
from django.utils.http import http_date

from core.http.headers import content_type, retry_after


@pytest.mark.parametrize(
    ("text", "seconds"),
    [(" 7 ", 7), ("9" * 5000, 100), ("", 0), ("-3", 0), ("1.5", 0), ("٣", 0), (http_date(0), 0)],
    ids=lambda value: str(value)[:9],
)
def test_retry_after_is_seconds_within_bounds(text, seconds):
    assert retry_after({"Retry-After": text}, 100) == seconds


def test_retry_after_may_be_a_date():
    asked = {"Retry-After": http_date(time.time() + 3600)}

    assert retry_after(asked, 86400) == pytest.approx(3600, abs=600)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ('Text/HTML; Charset="UTF-8"', ("text/html", "utf-8")),
        ("application/xhtml+xml", ("application/xhtml+xml", None)),
        ("text/html, text/html; charset=gbk", ("text/html", "gbk")),
        ("text/html; charset*=x''%41; a*0=x; a*=y", ("text/html", None)),
        ("html", ("", None)),
        ("", ("", None)),
    ],
)
def test_a_content_type_is_read_leniently(header, expected):
    assert content_type(header) == expected
