"""Where Celery's messages travel: Redis, or files in the data folder."""

import shutil
import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from django.conf import settings
from kombu.transport import filesystem
from kombu.utils.json import dumps, loads

POLL_SECONDS = 0.02
# Wake-ups carry nothing, so a queue with no consumer need not grow past this.
MAX_WAITING_FILES = 256


def broker_settings(**redis_options: Any) -> dict[str, Any]:
    if settings.REDIS_URL:
        options = {"global_keyprefix": "crawlme:", "socket_timeout": 5, "socket_connect_timeout": 5}
        return {
            "broker_url": settings.REDIS_URL,
            "broker_transport_options": options | redis_options,
        }
    return {
        "broker_url": "filesystem://localhost",
        "broker_transport": "core.broker:FileTransport",
        "broker_transport_options": {"polling_interval": POLL_SECONDS},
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
            draft.write_text(dumps(payload))
            draft.rename(folder / draft.name)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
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
