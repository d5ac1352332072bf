"""A cursor is a position, bound to the list that it is a position in."""

import hashlib
import re

_CURSOR = re.compile(r"([0-9a-f]{1,15})-[0-9a-f]{12}")


def write(listing: str, position: int) -> str:
    check = hashlib.sha256(f"{listing}:{position}".encode()).hexdigest()[:12]
    return f"{position:x}-{check}"


def read(listing: str, cursor: str) -> int | None:
    match = _CURSOR.fullmatch(cursor)
    return int(match[1], 16) if match and write(listing, int(match[1], 16)) == cursor else None
