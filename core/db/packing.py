"""The stored forms of page contents and of lists of numbers."""

import struct
import threading
from collections.abc import Collection

import zstandard


class _Codecs(threading.local):
    """They are worth reusing, but not thread-safe."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def compress(text: str) -> bytes:
    return _codecs.compressor.compress(text.encode())


def decompress(stored: bytes | memoryview) -> str:
    return _codecs.decompressor.decompress(stored).decode()


def pack_numbers(numbers: Collection[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)


def unpack_numbers(stored: bytes | memoryview) -> tuple[int, ...]:
    return struct.unpack(f"<{len(stored) // 4}I", stored)
