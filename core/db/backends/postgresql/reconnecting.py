"""The pool doubles its pauses until it gives up, so have it give up soon and start again."""

from typing import Any


def _start_again(pool: Any) -> None:
    if pool.get_stats()["requests_waiting"]:
        pool.check()  # Which also makes it grow.


RECONNECTING = {"reconnect_timeout": 2, "reconnect_failed": _start_again}
