"""A delivery's name is a UUID of version 7, so a job that bears it says when it was made."""

import secrets
from datetime import UTC, datetime
from uuid import UUID

from django.utils import timezone

_VERSION_AND_VARIANT = 0x7 << 76 | 0b10 << 62


def new() -> UUID:
    milliseconds = int(timezone.now().timestamp() * 1000)
    random = secrets.randbits(12) << 64 | secrets.randbits(62)
    return UUID(int=milliseconds << 80 | _VERSION_AND_VARIANT | random)


def made_at(name: UUID) -> datetime | None:
    """Release 0.1.0 gave names that are all random."""
    return datetime.fromtimestamp((name.int >> 80) / 1000, UTC) if name.version == 7 else None
