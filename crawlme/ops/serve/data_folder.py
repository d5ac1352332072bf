"""Who is using the data folder. Each lock lasts as long as the process that took it."""

import fcntl
import os

from django.conf import settings

from core.errors import Refusal


def share() -> None:
    if not _lock("serve.lock", fcntl.LOCK_SH):
        raise Refusal(f"A command is rewriting {settings.DATA_DIR}. Wait for it to end.")


def claim() -> None:
    if not _lock("serve.lock", fcntl.LOCK_EX):
        raise Refusal(f"Stop the service first: it is using {settings.DATA_DIR}.")


def claim_for_web() -> bool:
    return _lock("web.lock", fcntl.LOCK_EX)


def _lock(name: str, kind: int) -> bool:
    file = os.open(settings.DATA_DIR / name, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.lockf(file, kind | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        os.close(file)
        return False
    return True
