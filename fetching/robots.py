"""The robots.txt files that a fetcher has read. A site can have subdomains without end."""

from protego import Protego

MAX_KEPT_CHARACTERS = 2 * 2**20
ENTRY_CHARACTERS = 1000  # What even an empty file counts as.


class KnownRules:
    def __init__(self, files: dict[str, str]) -> None:
        self.files = files
        self.sizes_read: dict[str, int] = {}  # By origin, of those forgotten too.
        self.parsed: dict[str, Protego] = {}
        self.size = sum(ENTRY_CHARACTERS + len(text) for text in files.values())

    def of(self, origin: str) -> Protego | None:
        if origin not in self.parsed and origin in self.files:
            self.parsed[origin] = Protego.parse(self.files[origin])
        return self.parsed.get(origin)

    def add(self, origin: str, text: str) -> Protego:
        self.size += ENTRY_CHARACTERS + len(text)
        while self.size > MAX_KEPT_CHARACTERS and self.files:
            oldest = next(iter(self.files))
            self.size -= ENTRY_CHARACTERS + len(self.files.pop(oldest))
            self.parsed.pop(oldest, None)
        self.files[origin], self.sizes_read[origin] = text, len(text)
        rules = self.parsed[origin] = Protego.parse(text)
        return rules
