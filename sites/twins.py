"""Sites that differ only in their scheme or in `www`, which some engines treat as one."""


def other_host(host: str) -> str:
    return host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"


def prefixes(prefix: str) -> list[str]:
    """The three other spellings of a site's address. A whole domain has none."""
    rest = prefix.partition("://")[2]
    spellings = (f"{s}://{place}" for place in (rest, other_host(rest)) for s in ("https", "http"))
    return [spelling for spelling in spellings if rest and spelling != prefix]
