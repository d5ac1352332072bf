"""Conditions that Django's own lookups would have the database plan badly."""

from typing import Any

from django.db.models import F, QuerySet
from django.db.models.lookups import In

from core.db import sql


class _InSubquery(In):
    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, column_values = self.process_lhs(compiler, connection)
        subquery, values = self.process_rhs(compiler, connection)
        return f"{column} {sql.in_subquery(subquery)}", [*column_values, *values]


def in_subquery(column: str, owners: QuerySet[Any], key: str = "pk") -> _InSubquery:
    """As `column__in`, which PostgreSQL may plan as a join that reads everyone else's rows too."""
    return _InSubquery(F(column), owners.values(key).query)
