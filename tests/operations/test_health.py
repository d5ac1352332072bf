from core import heartbeat
from tests.support.stores import wait_until


def test_every_worker_and_beat_is_seen_soon_after_the_start(serve):
    assert not any(pulse.alive for pulse in heartbeat.pulses())
    serve()
    wait_until(lambda: all(pulse.alive for pulse in heartbeat.pulses()))
