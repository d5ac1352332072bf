import threading
import time
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from tests.drill import faults, verdict
from tests.drill.clients import Client, Receipts
from tests.drill.world import World


def drill(fault_count, seed, program, postgres, redis):
    """Return what was lost."""
    with World(program, postgres, redis) as world:
        world.set_up()
        connection.close()
        receipts, calm = Receipts(), threading.Event()
        north, south = world.customers
        jobs = [
            (world.direct, Client.submit),
            (world.direct, Client.submit_backlinks),
            (world.direct, Client.crawl),
            (world.direct, Client.buy),
            (north, Client.submit),
            (south, Client.submit),
            (south, Client.import_file),
        ]

        def keep_ordering(account, job):
            client = Client(world, receipts, account, f"{account}-{job.__name__}", seed)
            while not calm.is_set():
                job(client)

        started = time.monotonic()
        with ThreadPoolExecutor(len(jobs)) as pool:
            customers = [pool.submit(keep_ordering, *job) for job in jobs]
            try:
                struck, losses = faults.record_failure(world, fault_count, seed)
            finally:
                calm.set()
                calm_at = time.monotonic()
        losses += [repr(error) for customer in customers if (error := customer.exception())]
        losses += verdict.come_to_rest()
        settling = time.monotonic() - calm_at
        print(f"Faults for {calm_at - started:.0f} s, at rest {settling:.0f} s later", flush=True)
        losses += verdict.losses(world, receipts)
    print(", ".join(f"{kind} {count}" for kind, count in sorted(struck.items())))
    print(
        f"{len(receipts.batches):,} orders, {len(receipts.imports):,} imports,"
        f" {len(receipts.crawls):,} crawls, {len(receipts.purchases):,} purchases,"
        f" {len(receipts.urls):,} URLs,"
        f" {len(world.receiver.calls):,} webhook calls, {receipts.retries:,} retries by clients"
    )
    for service in world.services:
        if losses:
            print(f"Log kept: {service.log}")
        else:
            service.log.unlink()
    return losses
