"""Resolving a case reference, and correcting the case behind it. Each is audited."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from likecase.errors import LikecaseError, MissingError
from likecase.kinds.corrections import PATHOLOGIES, has_pathology
from likecase.kinds.protocol import Kind
from likecase.kinds.registry import kind_of
from likecase.library.records import Record
from likecase.library.store import Store
from likecase.pipeline.learning.changes import add_to_history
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


def resolve_with_material(store: Store, audit: AuditLog, reference: str, who: str) -> tuple[Record[Any], Kind, bytes]:
    """The case behind a reference, with its kind and what is kept of its pixels."""
    record = resolve(store, audit, reference, who)
    kind = kind_of(record.case)
    with store.transaction(kind.name) as cases:
        if not cases.holds(record.number):
            raise MissingError("the case has just changed: load the page again")
        return record, kind, cases.material(record.number)


def correct(
    learner: "Learner", audit: AuditLog, reference: str, label: str | None, who: str, pathology: str = ""
) -> None:
    """Give a case another label or pathology, or with None as the label, withdraw it. An empty one is left as it is.

    No correction is undone when the evidence comes again.
    """
    database, record = learner.database, _require(learner.engine.store, reference)
    case, kind = record.case, kind_of(record.case)
    if label and label not in kind.labels:
        if not kind.labels:
            raise LikecaseError(f"a {kind.noun} case has no label to correct: it learns from its report")
        raise LikecaseError(f"the label of a {kind.noun} case is one of: {', '.join(kind.labels)}")
    if pathology and not has_pathology(replace(case, label=label) if label else case):
        raise LikecaseError("only a lesion has a pathology, and this case is none")
    if pathology and pathology not in PATHOLOGIES:
        raise LikecaseError(f"the pathology is one of: {', '.join(PATHOLOGIES)}")
    # `forget` clears the corrections after it has erased the cases, so one of us sees the other's work.
    with database.transaction():
        _require(learner.engine.store, reference)
        earlier = corrections.of_case(database, kind.name, case.id) or Correction("", "", "", "")
        kept_label = earlier.label if label == "" else label
        corrections.put(
            database, Correction(case.patient.id, kind.name, case.id, kept_label, pathology or earlier.pathology)
        )
    learner.relearn(case.patient.id)
    done = "withdrawn" if label is None else f"corrected to {', '.join(filter(None, [label, pathology]))}"
    add_to_history(database, record, "corrected", done, who)
    if label != "":
        audit("relabelled" if label else "withdrawn", who, cases=[record.reference], label=label)
    if pathology:
        audit("pathology corrected", who, cases=[record.reference], pathology=pathology)


def _require(store: Store, reference: str) -> Record[Any]:
    if record := store.find_case(reference):
        return record
    raise MissingError(f"no case has the reference {reference[:40]!r}: it is mistyped, or the case was removed")
