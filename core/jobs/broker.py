"""Where Celery's messages travel: Redis, or files in the data folder."""

import os
import select
import shutil
import ssl
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty
from typing import Any

from django.conf import settings
from kombu.transport import filesystem
from kombu.utils.json import dumps, loads

# An idle worker looks this often whether it has been told to stop.
WAIT_SECONDS = 0.5
# Wake-ups carry nothing, so a queue with no consumer need not grow past this.
MAX_WAITING_FILES = 256


def broker_settings(**redis_options: Any) -> dict[str, Any]:
    if settings.REDIS_URL:
        options = {"global_keyprefix": "crawlme:", "socket_timeout": 5, "socket_connect_timeout": 5}
        # Left to itself, Kombu takes any certificate.
        verified = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
        return {
            "broker_url": settings.REDIS_URL,
            "broker_use_ssl": settings.REDIS_URL.startswith("rediss:") and verified,
            "broker_transport_options": options | redis_options,
        }
    return {
        "broker_url": "filesystem://localhost",
        "broker_transport": "core.jobs.broker:FileTransport",
        "broker_transport_options": {"polling_interval": 0},
    }


def empty_file_queues() -> None:
    shutil.rmtree(settings.DATA_DIR / "queues", ignore_errors=True)


class FileChannel(filesystem.Channel):
    """Kombu's own can read a file that is half written, and its control files can be left empty."""

    supports_fanout = False

    def get_table(self, exchange: str) -> list[Any]:
        return [(exchange, "", exchange)]  # Every queue has an exchange of its own name.

    def _queue_bind(self, *_: Any) -> None:
        pass

    def _put(self, queue: str, payload: Any, **_: Any) -> None:  # type: ignore[override]
        folder = self._folder(queue)
        folder.mkdir(parents=True, exist_ok=True)
        if len(self._messages(queue)) < MAX_WAITING_FILES:
            draft = folder.parent / f"{time.time_ns()}-{uuid.uuid4().hex}"
            try:
                draft.write_text(dumps(payload))
                draft.rename(folder / draft.name)
            finally:
                draft.unlink(missing_ok=True)
        with self._bell(queue) as bell, suppress(BlockingIOError):
            os.write(bell, b".")

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        with self._bell(queue) as bell:
            with suppress(Empty):
                return self._take(queue)
            waiting = select.poll()
            waiting.register(bell, select.POLLIN)
            if not waiting.poll(WAIT_SECONDS * 1000):
                raise TimeoutError  # Kombu's word for "no message yet".
            with suppress(BlockingIOError):
                os.read(bell, 2**16)
        raise Empty

    @contextmanager
    def _bell(self, queue: str) -> Iterator[int]:
        """A named pipe that a sender rings, so that a worker need not poll the folder."""
        path = self._folder(queue).with_suffix(".bell")
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with suppress(FileExistsError):
                os.mkfifo(path)
        bell = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        try:
            yield bell
        finally:
            os.close(bell)

    def _take(self, queue: str) -> Any:
        for message in self._messages(queue):
            try:
                content = message.read_text()
                message.unlink()  # Of two readers, only one gets past this.
                return loads(content)
            except (FileNotFoundError, ValueError):  # A power cut can leave an empty file.
                continue
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._messages(queue))

    def _messages(self, queue: str) -> list[Path]:
        try:
            return sorted(self._folder(queue).iterdir())
        except FileNotFoundError:
            return []

    def _folder(self, queue: str) -> Path:
        return Path(settings.DATA_DIR, "queues", queue)


class FileTransport(filesystem.Transport):
    Channel = FileChannel
