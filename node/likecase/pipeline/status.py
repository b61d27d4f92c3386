"""What the node holds, what it has left to do and what is wrong with it. Light enough to answer at once."""

from dataclasses import asdict, dataclass
from typing import Any

from likecase.kinds.registry import all_kinds
from likecase.library.store import Store
from likecase.pipeline.health import Problem, checklist, find_problems, verdict
from likecase.search.vote_records import read_records
from likecase.settings import Settings
from likecase.storage import counts, doubts, hl7_outcomes, instances, uses, work
from likecase.storage.database import Database
from likecase.storage.inbox import Arrival, Inbox
from likecase.storage.work import WorkItem


@dataclass(frozen=True)
class Status:
    database: Database
    inbox: Inbox
    store: Store
    settings: Settings

    def pending(self) -> int:
        """How many objects, jobs and deliveries are still to do."""
        # Work moves from the inbox to a job to a delivery, so counting in that order cannot miss it.
        unread = len(self.inbox.names())
        return unread + sum(
            counts.total(self.database, what, "queued") for what in ("relearning", "jobs", "deliveries")
        )

    def health(self) -> list[Problem]:
        """All that is wrong now, faults first."""
        return find_problems(self.database, self.inbox, self.settings)

    def summary(self) -> dict[str, Any]:
        """What `likecase status --json` prints."""
        database, pending = self.database, self.pending()
        unread = {arrival.key for arrival in map(Arrival.named, self.inbox.names()) if arrival.suffix == ".dcm"}
        with database.snapshot():
            objects = counts.total(database, "objects", "held", "failed", "unused")
            objects += sum(not instances.has_file(database, key) for key in unread)
        states = {kind: self.store.state(kind.name) for kind in all_kinds()}
        cases, problems = sum(state.count() for state in states.values()), self.health()
        return {
            "instances": objects,
            "cases": cases,
            "pending": pending,
            "parked": counts.total(database, "jobs", "parked"),
            "failed": work.count_failed(database),
            "set_aside": counts.total(database, "objects", "failed", "unused"),
            "answers": counts.total(database, "answers"),
            **{
                kind.name: {name: state.count(name) for name in ("cases", *(count.name for count in kind.counts))}
                for kind, state in states.items()
            },
            "generations": {kind.name: state.generation for kind, state in states.items()},
            "vote_lacks": {kind.name: lack for kind, state in states.items() if (lack := kind.vote_lacks(state))},
            "votes": {kind.name: self._votes(kind.name) for kind in states},
            "hl7_messages": hl7_outcomes.totals(database),
            "reports": self.outcomes("reports"),
            "drawings": self.outcomes("drawings"),
            "review": doubts.count_waiting(database),
            "serving": database.layout.is_served(),
            "trial": self.settings.node.trial,
            **verdict(problems),
            "problems": list(map(asdict, problems)),
            "checklist": list(map(asdict, checklist(database, self.settings, cases))),
        }

    def _votes(self, kind: str) -> dict[str, Any]:
        with self.store.transaction(kind) as cases:
            return {name: record.as_json() for name, record in read_records(cases).items()}

    def outcomes(self, what: counts.Counted) -> dict[str, int]:
        """How many reports or drawings have taught, and how many have not, by the key of the reason."""
        return {uses.TAUGHT: 0} | {one.state: one.number for one in counts.by_outcome(self.database, what)}

    def untaught(self) -> dict[tuple[counts.Counted, str], int]:
        """How many reports and drawings have taught nothing, by the reason in words."""
        found = (*counts.by_outcome(self.database, "reports"), *counts.by_outcome(self.database, "drawings"))
        return {(one.what, one.reason): one.number for one in found if one.reason}

    def problems(self, most: int = 200) -> dict[str, list[dict[str, Any]]]:
        """What failed, what waits and what was sound but of no use, each with its reason."""
        found = {
            "failed": work.page(self.database, "failed", "", most)[0],
            "waiting": work.page(self.database, "waiting", "", most)[0],
            "set_aside": self.unused(most),
        }
        return {state: list(map(asdict, items)) for state, items in found.items()}

    def unused(self, most: int) -> list[WorkItem]:
        """The objects that are sound but of no use, in groups by peer and reason."""
        return [
            WorkItem(f"{group.number} object{'s' * (group.number != 1)}", "", group.peer, group.reason)
            for group in counts.unused_objects(self.database, most)
        ]
