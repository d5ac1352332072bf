"""Prometheus metrics for the whole installation, from any one web process.

Each process counts in memory, in any `Counter` or `Histogram` of `prometheus_client`, and adds the
difference to totals in the database. Gauges are read from the database when asked for.
"""

import logging
import threading
import time
from collections.abc import Iterator
from multiprocessing.util import Finalize
from typing import Any

import orjson
from django.db import DatabaseError, close_old_connections, transaction
from prometheus_client import REGISTRY, CollectorRegistry, Metric, generate_latest
from prometheus_client.registry import Collector

from core.db import sql
from crawlme.models import MetricTotal
from crawlme.ops.monitoring import gauges

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 10

_flushed: dict[str, float] = {}
_flushing = threading.Lock()


def keep_flushing() -> None:
    """Call once in each child process."""

    def flush_and_carry_on() -> None:
        try:
            flush()
        except DatabaseError as error:
            logger.warning("Metrics stay in memory for now: %s", error)
        finally:
            close_old_connections()

    def loop() -> None:
        while True:
            time.sleep(FLUSH_SECONDS)
            flush_and_carry_on()

    threading.Thread(target=loop, daemon=True, name="metrics").start()
    # A child of `multiprocessing` runs these when it exits, but not `atexit`'s.
    Finalize(None, flush_and_carry_on, exitpriority=0)


def flush() -> None:
    with _flushing:
        # Sorted, so that two processes lock the rows in one order.
        changed = sorted(row for row in _counted() if row[2] != _flushed.get(row[0]))
        if not changed:
            return
        with transaction.atomic():
            for series, description, value in changed:
                sql.execute(
                    "INSERT INTO crawlme_metrictotal AS t (series, description, value)"
                    " VALUES (%s, %s, %s)"
                    " ON CONFLICT (series) DO UPDATE SET value = t.value + excluded.value",
                    [series, description, float(value - _flushed.get(series, 0))],
                )
        _flushed.update((series, value) for series, _, value in changed)


def _counted() -> Iterator[tuple[str, str, float]]:
    for family in REGISTRY.collect():
        if family.name.startswith("crawlme_") and family.type in ("counter", "histogram"):
            for sample in family.samples:
                if not sample.name.endswith("_created"):
                    series = orjson.dumps([family.name, family.type, sample.name, sample.labels])
                    yield series.decode(), family.documentation, sample.value


class _Installation(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from gauges.read()
        families: dict[str, Metric] = {}
        totals = MetricTotal.objects.values_list("series", "description", "value")
        rows: list[Any] = [(*orjson.loads(series), text, value) for series, text, value in totals]
        for name, kind, sample, labels, description, value in sorted(rows, key=_exposition_order):
            family = families.setdefault(name, Metric(name, description, kind))
            family.add_sample(sample, labels, value)
        yield from families.values()


def _exposition_order(row: Any) -> Any:
    name, _, sample, labels, *_ = row
    others = [value for label, value in labels.items() if label != "le"]
    return name, others, sample, float(labels.get("le", 0))


def exposition() -> bytes:
    registry = CollectorRegistry()
    registry.register(_Installation())
    return generate_latest(registry)
