"""What the node holds and what it has left to do. Light enough to answer at once."""

from dataclasses import asdict, dataclass
from typing import Any

from likecase.library.shelf import open_shelf
from likecase.library.store import Store
from likecase.search.voting import MIN_REPORTED_EXAMS, Mix
from likecase.storage import counts, instances, work
from likecase.storage.database import Database
from likecase.storage.inbox import Arrival, Inbox
from likecase.storage.work import WorkItem


@dataclass(frozen=True)
class Status:
    database: Database
    inbox: Inbox
    store: Store

    def pending(self) -> int:
        """How many objects, jobs and deliveries are still to do."""
        # Work moves from the inbox to a job to a delivery, so counting in that order cannot miss it.
        unread = len(self.inbox.names())
        return unread + sum(counts.total(self.database, what, "queued") for what in ("jobs", "deliveries"))

    def summary(self) -> dict[str, Any]:
        """What `likecase status --json` prints."""
        database, pending = self.database, self.pending()
        unread = {arrival.key for arrival in map(Arrival.named, self.inbox.names()) if arrival.suffix == ".dcm"}
        with database.snapshot():
            objects = counts.total(database, "objects", "held", "failed", "unused")
            objects += sum(not instances.has_file(database, key) for key in unread)
        with open_shelf(self.store, "regions") as shelf:
            regions = shelf.state
        with open_shelf(self.store, "exams") as shelf:
            exams = shelf.state
        lacks = {"regions": Mix.of(regions).lacks, "exams": ""}
        if (reported := exams.count("with_both")) < MIN_REPORTED_EXAMS:
            lacks["exams"] = (
                f"the library has {reported} exams with images and a report, and a vote needs {MIN_REPORTED_EXAMS}"
            )
        failed = counts.total(database, "objects", "failed") + counts.total(database, "jobs", "failed")
        return {
            "instances": objects,
            "cases": regions.count() + exams.count(),
            "pending": pending,
            "failed": failed + work.count_failed_deliveries(database),
            "set_aside": counts.total(database, "objects", "failed", "unused"),
            "answers": counts.total(database, "answers"),
            "regions": {name: regions.count(name) for name in ("cases", "mass", "normal", "malignant", "benign")},
            "exams": {name: exams.count(name) for name in ("cases", "with_images", "with_report")},
            "generations": {"regions": regions.generation, "exams": exams.generation},
            "vote_lacks": {kind: lack for kind, lack in lacks.items() if lack},
            "serving": database.layout.is_served(),
        }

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
