"""How the product may differ from the recording. Empty this when you record anew.

A key is where a difference is, as a failing test names it, with `*` for any text. Its value is
words from the entry in CHANGELOG.md that tells users of the change.
"""

ALLOWED: dict[str, str] = {}
