from imports.models.job import Chunk, Import, Source, State
from imports.models.page_check import PageCheck
from imports.models.watch import (
    CapPeriod,
    Outcome,
    Round,
    Waiting,
    Watch,
    WatchBatch,
    WatchedSitemap,
    WatchedUrl,
)

__all__ = [
    "CapPeriod",
    "Chunk",
    "Import",
    "Outcome",
    "PageCheck",
    "Round",
    "Source",
    "State",
    "Waiting",
    "Watch",
    "WatchBatch",
    "WatchedSitemap",
    "WatchedUrl",
]
