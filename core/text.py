"""Making other people's words safe to store."""


def printable(words: str) -> str:
    """An adapter may quote a provider, and the database takes no NUL or lone surrogate."""
    return "".join(filter(str.isprintable, words[:2500]))
