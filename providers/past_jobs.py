"""What an adapter that bills adds, so that no URL is paid for twice after a restore."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from providers.adapter import Adapter


@dataclass(frozen=True)
class PastJob:
    """Give its `name`, its `made_at`, or both."""

    id: str
    name: UUID | None = None  # Of the handover that made it.
    made_at: datetime | None = None


@dataclass(frozen=True)
class JobContents:
    urls: Sequence[str]  # As the provider lists them.
    state: Mapping[str, Any]  # With which `poll` can follow the job.


class ListsJobs(Adapter, ABC):
    """A call that fails raises `providers.adapters.http.Stop`."""

    @abstractmethod
    def past_jobs(self, page: int, deadline: float) -> tuple[Sequence[PastJob], bool]:
        """One page, from page 0 and newest first, and whether another follows."""

    @abstractmethod
    def contents(self, job: PastJob, deadline: float) -> JobContents | None:
        """None if the provider does not list all the job's URLs yet."""

    @abstractmethod
    def job_id(self, state: Mapping[str, Any]) -> str:
        """The `PastJob.id` that a delivery's state names, or nothing."""
