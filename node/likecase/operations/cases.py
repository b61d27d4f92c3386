"""Resolving a case reference, and correcting the case behind it. Each is audited."""

from typing import TYPE_CHECKING, Any

from likecase.errors import LikecaseError, MissingError
from likecase.kinds.registry import kind_of
from likecase.library.records import Record
from likecase.library.store import Store
from likecase.storage import corrections
from likecase.storage.audit import AuditLog
from likecase.storage.corrections import Correction

if TYPE_CHECKING:
    from likecase.pipeline.learning.learner import Learner


def resolve(store: Store, audit: AuditLog, reference: str, who: str) -> Record[Any]:
    """The case behind a reference. Raises MissingError if there is none."""
    record = _require(store, reference)
    audit("resolved", who, cases=[record.reference])
    return record


def correct(learner: "Learner", audit: AuditLog, reference: str, label: str | None, who: str) -> None:
    """Relabel a case or, with no label, withdraw it. Neither is undone when its evidence comes again."""
    record = _require(learner.engine.store, reference)
    case, kind = record.case, kind_of(record.case)
    if label is not None and label not in kind.labels:
        if not kind.labels:
            raise LikecaseError(f"a {kind.noun} case has no label to correct: it learns from its report")
        raise LikecaseError(f"the label of a {kind.noun} case is one of: {', '.join(kind.labels)}")
    corrections.put(learner.database, Correction(case.patient.id, kind.name, case.id, label))
    learner.relearn(case.patient.id)
    audit("relabelled" if label else "withdrawn", who, cases=[record.reference], label=label)


def _require(store: Store, reference: str) -> Record[Any]:
    if record := store.find_case(reference):
        return record
    raise MissingError(f"no case has the reference {reference[:40]!r}: it is mistyped, or the case was removed")
