import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from tests.support.service import ROOT

pytestmark = pytest.mark.once


@pytest.fixture
def settings_with(monkeypatch):
    def read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return runpy.run_path(ROOT / "crawlme" / "settings.py")

    return read


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CRAWLME_DELIVERY_THREADS", "many"),
        ("CRAWLME_EMAIL_URL", "mail.example.com"),
        ("CRAWLME_EMAIL_URL", "smtp+tls://me:hunter2?x@mail.example.com:587"),
        ("CRAWLME_LOG_REQUESTS", "all"),
        ("CRAWLME_PUBLIC_URL", "index.example.com"),
        ("CRAWLME_PUBLIC_URL", "index.example.com:8000"),
        ("CRAWLME_PUBLIC_URL", "https://example.com/index"),
        ("CRAWLME_RESOLVE", "staging.example.com"),
        ("CRAWLME_RESOLVE", "staging.example.com=localhost"),
        ("CRAWLME_TRUSTED_PROXIES", "*"),
        ("DATABASE_URL", "mysql://127.0.0.1/crawlme"),
        ("DATABASE_URL", "host=127.0.0.1 password=hunter2"),
        ("DATABASE_URL", "postgres://me:hunter2/x@127.0.0.1/crawlme"),
        ("DATABASE_URL", "postgres://me:1234/hunter2@127.0.0.1/crawlme"),
        ("REDIS_URL", "127.0.0.1"),
        ("REDIS_URL", "redis://:hunter2#x@127.0.0.1/0"),
    ],
)
def test_a_mistyped_variable_is_named_and_its_password_is_not(settings_with, name, value):
    with pytest.raises(ImproperlyConfigured, match=f"^{name} must") as refusal:
        settings_with(**{name: value})
    assert "hunter2" not in str(refusal.value)


def test_a_secret_is_taken_as_it_is_typed(settings_with):
    found = settings_with(CRAWLME_SECRET_KEY="$ecret\r", CRAWLME_METRICS_TOKEN="$token\n")
    assert (found["SECRET_KEY"], found["METRICS_TOKEN"]) == ("$ecret", "$token")


@pytest.mark.parametrize(
    ("typed", "origin", "host"),
    [
        (" HTTPS://Bücher.example:443/", "https://xn--bcher-kva.example", "xn--bcher-kva.example"),
        ("http://[2001:db8::1]:8000", "http://[2001:db8::1]:8000", "[2001:db8::1]"),
    ],
)
def test_the_public_address_is_spelled_as_browsers_send_it(settings_with, typed, origin, host):
    found = settings_with(CRAWLME_PUBLIC_URL=typed)
    assert (found["CSRF_TRUSTED_ORIGINS"], found["ALLOWED_HOSTS"][-1]) == ([origin], host)


def test_a_databases_own_options_are_added_to_ours(settings_with):
    url = "postgresql://me:a%2Fb@one:5432,two:5433/db?sslmode=require&options=-csearch_path%3Dours"
    database = settings_with(DATABASE_URL=url)["DATABASES"]["default"]
    assert (database["PASSWORD"], database["HOST"]) == ("a/b", "one,two")
    assert database["OPTIONS"]["sslmode"] == "require"
    assert database["OPTIONS"]["options"] == "-csearch_path=ours"
