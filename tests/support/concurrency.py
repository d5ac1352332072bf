import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection


def race(*calls):
    """Start the calls together, each on a thread and connection of its own. Return the results."""
    start = threading.Barrier(len(calls))

    def run(call):
        start.wait()
        try:
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))
