import pytest
from django.core.management import CommandError, call_command

from core import options
from core.errors import Refusal
from core.models import Option
from core.money import parse_credits
from tests.support.stores import wait_until


def test_a_change_by_another_process_arrives(store):
    assert options.current().url_price == 100
    Option.objects.create(name="url_price", value="0.35")

    wait_until(lambda: options.current().url_price == 35)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("price", "1", "no option"),
        ("url_price", "0.001", "two decimals"),
        ("url_price", "-1", "from 0"),
        ("lease_seconds", "nan", "a number from"),
        ("maintenance", "maybe", "true or false"),
        ("minimum_batch_size", "1001", "above maximum"),
    ],
)
def test_a_bad_option_is_refused(store, name, value, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("set_option", "--", name, value)
    assert not Option.objects.exists()


@pytest.mark.once
@pytest.mark.parametrize(
    ("text", "hundredths"),
    [
        ("0.07", 7),
        (" 12.50 ", 1250),
        (19.99, 1999),
        ("1,000", 1000_00),
        ("-1,234,567.5", -1234567_50),
    ],
)
def test_amounts_are_exact(text, hundredths):
    assert parse_credits(text) == hundredths


@pytest.mark.once
@pytest.mark.parametrize(
    "text",
    ["1,00", "0,500", "1.000,50", "1,0000", "NaN", "Infinity", "1e999999999", "1e-30", "", "ten"],
)
def test_an_unclear_amount_is_refused(text):
    with pytest.raises(Refusal):
        parse_credits(text)
