import pytest

from tests.providers.adapters.cases import Case


@pytest.fixture
def started():
    """Takes a stand-in, and closes it after a test in which it must have seen no breach."""
    stand_ins = []

    def start(stand_in):
        stand_ins.append(stand_in)
        return stand_in

    yield start
    for stand_in in stand_ins:
        stand_in.close()
    assert [breach for each in stand_ins for breach in getattr(each, "breaches", [])] == []


@pytest.fixture
def case(kind, started, store):
    return Case.start(kind, started)
