"""Resolving a case reference, and correcting the case behind it. Each is audited."""

from typing import Any

from likecase.cases import Label, Region
from likecase.errors import LikecaseError, MissingError
from likecase.library.shelf import Record, find_case
from likecase.pipeline.home import Home
from likecase.storage import corrections


def resolve(home: Home, reference: str, who: str) -> Record[Any]:
    record = _require(home, reference)
    home.audit("resolved", who, cases=[record.reference])
    return record


def correct(home: Home, reference: str, label: Label | None, who: str) -> None:
    """Relabel a region or, with no label, withdraw a case. Neither is undone when its evidence comes again."""
    from likecase.pipeline.learning import relearn

    record = _require(home, reference)
    is_region = isinstance(record.case, Region)
    if label and not is_region:
        raise LikecaseError("only a region has a label: an exam learns from its report")
    kind = "regions" if is_region else "exams"
    corrections.put(home.database, corrections.Correction(record.case.patient.id, kind, record.case.id, label))
    relearn(home, record.case.patient.id)
    home.audit("relabelled" if label else "withdrawn", who, cases=[record.reference], label=label)


def _require(home: Home, reference: str) -> Record[Any]:
    if record := find_case(home.store, reference):
        return record
    raise MissingError(f"no case has the reference {reference[:40]!r}: it is mistyped, or the case was removed")
