"""A condition for the rows of many owners, which PostgreSQL reads in one pass of an index."""

from typing import Any

from django.db.models import F, QuerySet
from django.db.models.lookups import In


class _InArray(In):
    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, column_values = self.process_lhs(compiler, connection)
        subquery, values = self.process_rhs(compiler, connection)
        return f"{column} = ANY(ARRAY{subquery})", [*column_values, *values]


def among(column: str, owners: QuerySet[Any]) -> _InArray:
    """As `column__in`, which PostgreSQL may plan as a join that reads everyone else's rows too."""
    return _InArray(F(column), owners.values("pk").query)
