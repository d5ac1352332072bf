import subprocess
import sys
import threading

import pytest
from django.db import OperationalError, connection, transaction

from core.jobs import heartbeat
from core.models import Option
from tests.support.concurrency import race
from tests.support.service import environment
from tests.support.stores import wait_until

pytestmark = pytest.mark.embedded_store

WRITES_WITHOUT_PAUSE = """
import django, itertools, time
django.setup()
from django.db import transaction
from core.models import Option
for number in itertools.count():
    with transaction.atomic():
        Option.objects.update_or_create(name="written", defaults={"value": number})
        time.sleep(0.03)
"""


def written():
    return int(Option.objects.get(name="written").value)


@pytest.mark.parametrize("write", [heartbeat.record, transaction.atomic(heartbeat.record)])
def test_a_process_that_writes_without_pause_lets_others_in(store, write):
    worker = subprocess.Popen([sys.executable, "-c", WRITES_WITHOUT_PAUSE], env=environment())
    try:
        wait_until(Option.objects.exists)
        overtaken = []
        for _ in range(9):
            seen = written()
            wait_until(lambda seen=seen: written() > seen)
            before = written()
            write("beat")
            overtaken.append(written() - before)
        assert sorted(overtaken)[4] <= 2
    finally:
        worker.kill()
        worker.wait()
    write("beat")  # The dead process's turn went with it.


def test_a_writer_gives_up_in_time_and_leaves_the_queue(store, monkeypatch):
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "timeout", 0.05)
    holding, refused = threading.Event(), threading.Event()

    def hold():
        with transaction.atomic():
            holding.set()
            refused.wait(60)

    def wait():
        holding.wait()
        with pytest.raises(OperationalError, match="locked"):
            heartbeat.record("beat")
        refused.set()

    race(hold, wait)
    heartbeat.record("beat")
