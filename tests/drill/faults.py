"""What goes wrong. Each fault ends by itself; none restarts a process of the product."""

import signal
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from random import Random

import psutil
import redis

from tests.drill.world import LEASE_SECONDS
from tests.support.service import runs
from tests.support.stand_in import Answer
from tests.support.stores import wait_until

GAP_SECONDS = 1


def kill_web(world, random):
    _kill_one(random, world.web)


def kill_worker(world, random):
    _kill_one(random, *world.workers)


def kill_beat(world, random):
    _kill_one(random, world.beat)


def run_two_beats(world, random):
    second = world.serve("beat")
    wait_until(lambda: _children(second), 240, "the second beat")
    time.sleep(4)
    second.stop()
    world.services.remove(second)
    second.log.unlink()


def freeze_worker(world, random):
    with _frozen(random.choice(wait_until(lambda: _children(*world.workers)))):
        time.sleep(LEASE_SECONDS + 1)


def freeze_worker_in_paid_call(world, random):
    """The job lands, and the caller wakes up without a reply when another has taken over."""
    landed, frozen, caught = threading.Event(), threading.Event(), {}

    def catch(call):
        answer = world.paid.handle(call)
        if "task_id" not in answer.body:  # No job has landed, as when the balance is empty.
            world.paid.faults.append(catch)
            return answer
        caught.update(job=answer.body["task_id"], calls=len(world.paid.calls))
        caught.update(port=call.handler.client_address[1])
        landed.set()
        frozen.wait(LEASE_SECONDS)
        return None

    world.paid.faults.appendleft(catch)
    assert landed.wait(120), "No call reached the paid provider for two minutes"
    world.paid.working = True

    def taken_over():
        polls = (c for c in world.paid.calls[caught["calls"] :] if c.path.endswith("/status"))
        return any(caught["job"] in poll.json["task_ids"] for poll in polls)

    with _frozen(*(c for c in _children(*world.workers) if _calls_from(c, caught["port"]))):
        frozen.set()
        # Nobody can take over if it froze with a lock in its hands.
        with suppress(AssertionError):
            wait_until(taken_over, 4 * LEASE_SECONDS)
    time.sleep(1)
    world.paid.working = False


def hang_provider(world, random):
    for provider in (world.engine, world.paid):
        if random.random() < 0.5:
            provider.after_next(lambda answer: time.sleep(LEASE_SECONDS + 1) or answer)
        else:
            provider.faults.append(lambda call: time.sleep(LEASE_SECONDS + 1))
    _await_recovery(world)


def lose_provider_reply(world, random):
    world.engine.lose_next_reply()
    instead = random.choice([None, Answer(502)])
    world.paid.after_next(lambda answer: instead)
    _await_recovery(world)


def empty_paid_balance(world, random):
    balance, world.paid.balance = world.paid.balance, random.choice([0, 5])
    time.sleep(LEASE_SECONDS)
    world.paid.balance = balance
    _await_recovery(world)


def _await_recovery(world):
    """Faults that piled up would each meet a probe, and double the provider's rest without end."""
    providers = (world.engine, world.paid)
    wait_until(lambda: not any(p.faults for p in providers), 120, "a call to each provider")
    taken = {provider: len(provider.taken) for provider in providers}
    wait_until(lambda: all(len(p.taken) > taken[p] for p in providers), 120, "providers' recovery")


def wipe_redis(world, random):
    with redis.Redis.from_url(world.redis.url) as client:
        client.flushall()
        client.script_flush()


def stop_redis(world, random):
    world.redis.stop()
    time.sleep(random.uniform(0.2, 1.5))
    world.redis.start()


def freeze_redis(world, random):
    with _frozen(world.redis.process):
        time.sleep(random.choice([0.5, 2, 6]))


def restart_postgres(world, random):
    world.postgres.stop(random.choice(["fast", "immediate"]))
    world.postgres.start()


# Faults with the same key wait for each other; all others overlap.
EVERYWHERE = {
    kill_web: "web",
    kill_worker: "worker",
    kill_beat: "beat",
    run_two_beats: "postgres",  # `serve` does not start without its database.
    freeze_worker: "freeze",
    freeze_worker_in_paid_call: "freeze",
    hang_provider: "provider",
    lose_provider_reply: "provider",
    empty_paid_balance: "provider",
}
IN_PRODUCTION = {
    wipe_redis: "redis",
    stop_redis: "redis",
    freeze_redis: "redis",
    restart_postgres: "postgres",
}


def record_failure(world, count, seed):
    """Deal from shuffled decks, so that a short run has every kind.

    Return how many of each struck, and what kept any from striking.
    """
    random = Random(seed)
    kinds = EVERYWHERE | (IN_PRODUCTION if world.postgres else {})
    decks = (random.sample(list(kinds), len(kinds)) for _ in range(count))
    dealt = [fault for deck in decks for fault in deck][:count]
    locks = defaultdict(threading.Lock)

    def run(fault, lock, own_seed):
        with lock:
            fault(world, Random(own_seed))
        return fault.__name__.replace("_", " ")

    with ThreadPoolExecutor(count) as pool:
        running = []
        for fault in dealt:
            running.append(pool.submit(run, fault, locks[kinds[fault]], random.random()))
            time.sleep(GAP_SECONDS)
    errors = [repr(error) for future in running if (error := future.exception())]
    return Counter(future.result() for future in running if not future.exception()), errors


def _children(*services):
    """Only the living: killing one that is dead already would be no fault."""
    supervisors = (psutil.Process(service.process.pid) for service in services)
    children = (child for parent in supervisors for child in parent.children(recursive=True))
    return list(filter(runs, children))


def _kill_one(random, *services):
    with suppress(psutil.NoSuchProcess):
        random.choice(wait_until(lambda: _children(*services))).kill()


def _calls_from(process, port):
    with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
        return any(link.laddr.port == port for link in process.net_connections("tcp"))
    return False


@contextmanager
def _frozen(*processes):
    def send(signum):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signum)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)
