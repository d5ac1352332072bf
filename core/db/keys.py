"""Options for foreign keys."""

from typing import Any

# For rows that are written beside traffic: checking the key would lock the row that it names.
UNCHECKED: dict[str, Any] = {"db_constraint": False, "db_index": False, "related_name": "+"}
