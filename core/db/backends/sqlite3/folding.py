"""SQLite's LIKE knows the letter case of ASCII alone, so `émile` would not find `Émile`."""

from typing import Any

from django.db.models import Field, lookups

FUNCTION = "casefold"


def casefold(value: object) -> str | None:
    return None if value is None else str(value).casefold()


class IContains(lookups.IContains):
    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        # Calling Python for each row is slow, so only a text that needs it pays for it.
        if not isinstance(self.rhs, str) or self.rhs.isascii():
            return self.as_sql(compiler, connection)
        column, params = self.process_lhs(compiler, connection)
        return f"instr({FUNCTION}({column}), %s) > 0", [*params, self.rhs.casefold()]


Field.register_lookup(IContains)
