"""Follows a request while its objects arrive, and has their kinds describe them meanwhile."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from likecase.errors import UnusableError
from likecase.kinds.ahead import ArrivingRequest, Workspace
from likecase.kinds.registry import all_kinds
from likecase.pipeline.answering.listing import Listings
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.storage import instances, jobs
from likecase.storage.database import Database
from likecase.storage.instances import StoredInstance
from likecase.storage.jobs import AnswerStudy
from likecase.storage.requests import Request


@dataclass
class Arrivals:
    """What a process remembers of one study's open request, so that each look at it costs only what is new."""

    subject: AnswerStudy
    listings: Listings = field(default_factory=Listings)
    _stored: dict[str, StoredInstance | None] = field(default_factory=dict)
    _offered: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, workspace: Workspace, subject: AnswerStudy) -> Self:
        workspace.keep(subject, subject, arrivals := workspace.get(subject) or cls(subject))
        return arrivals

    def objects(self, database: Database, waiting: Sequence[Request]) -> list[StoredInstance]:
        """The requests' objects, each as it was when first seen here."""
        for request in waiting:
            if request.arrival not in self._stored:
                self._stored[request.arrival] = instances.by_version(database, request.version)
        return [one for request in waiting if (one := self._stored[request.arrival])]

    def describe_ahead(
        self, database: Database, workspace: Workspace, heartbeat: Heartbeat, waiting: Sequence[Request]
    ) -> bool:
        """Offer the new objects to the kinds. Returns False if that was cut short for another request."""

        @contextmanager
        def opening(stored: Sequence[StoredInstance]) -> Iterator[None]:
            with suppress(UnusableError), heartbeat(instances.versions(stored)):
                yield

        def give_way() -> None:
            if jobs.is_another_ready(database, self.subject):
                raise InterruptedError

        sent = [one for one in self.objects(database, waiting) if one.readable]
        new = [one for one in sent if one.version not in self._offered]
        request = ArrivingRequest(
            sent=sent,
            new=new,
            workspace=workspace,
            keep=partial(workspace.keep, self.subject),
            opening=opening,
            give_way=give_way,
        )
        try:
            for kind in all_kinds() if new else ():
                kind.describe_ahead(request)
        except InterruptedError:
            return False
        self._offered.update(instances.versions(new))
        return True
