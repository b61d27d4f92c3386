"""Adds cases and biopsy results from tables. Importing the same thing twice adds nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from likecase.cases import Biopsy, Case, Patient
from likecase.errors import UnusableError
from likecase.kinds.corrections import corrected
from likecase.kinds.protocol import Kind
from likecase.kinds.tables import Tables
from likecase.library.records import Record
from likecase.operations.importing_dicom import require_room
from likecase.pipeline.learning import retraining
from likecase.pipeline.learning.learner import Learner
from likecase.search.index import AnyIndex
from likecase.search.prepared import PreparedCase, Progress
from likecase.storage import biopsies, corrections, exclusions, identities, instances
from likecase.storage.database import Database
from likecase.storage.inbox import Inbox
from likecase.tables.images import attempt
from likecase.tables.rows import BadRow, Row

BATCH = 250
ERASED = "the patient was erased, and is not learnt from again until `likecase allow`"


@dataclass
class Imported:
    """What became of a table's rows."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    erased: int = 0
    """The biopsy results that were left out because their patients were erased."""
    bad: list[BadRow] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.added} added, {self.replaced} replaced, {self.unchanged} unchanged"


@dataclass(frozen=True)
class _Change:
    """A row whose case is new, or differs from the stored one."""

    row: Row
    planned: PreparedCase[Any]


def import_cases(
    learner: Learner, inbox: Inbox, kind: Kind, rows: Sequence[Row | BadRow], progress: Progress = lambda rows: None
) -> Imported:
    """Add or replace the cases of a table of one kind. A bad row is reported, and the others are imported."""
    tables, index, outcome = kind.tables(), learner.engine.indexes[kind.name], Imported()
    changes = _changes(learner, index, tables, rows, outcome)
    progress(len(rows) - len(changes))
    batch: list[_Change] = []
    prepared_cases = tables.prepare([change.row for change in changes], learner.pool.map_files)
    for change, prepared in zip(changes, prepared_cases, strict=True):
        if isinstance(prepared, BadRow):
            outcome.bad.append(prepared)
        else:
            planned = change.planned
            whole = replace(prepared, case=planned.case, source=planned.source, stated=planned.stated)
            batch.append(_Change(change.row, whole))
        if len(batch) == BATCH:
            _store(learner, inbox, index, batch, outcome)
            batch = []
        progress(1)
    _store(learner, inbox, index, batch, outcome)
    if learner.database.layout.is_served():
        retraining.follow_growth(learner.database, learner.engine, learner.settings)
    outcome.bad.sort(key=lambda bad: bad.line)
    return outcome


def _changes(
    learner: Learner, index: AnyIndex, tables: Tables[Any, Any], rows: Sequence[Row | BadRow], outcome: Imported
) -> list[_Change]:
    """The rows that change the library. The bad and the unchanged ones are counted in `outcome`."""
    database, changes = learner.database, []
    seen: dict[str, tuple[int, Case, str]] = {}

    def sort_out(row: Row) -> None:
        if _is_erased(database, row.patient):
            raise UnusableError(ERASED)
        planned = tables.plan(row)
        index.read(planned.case.report)  # Refuses an overlong report with its row, and not with its whole batch.
        case = replace(planned.case, patient=identities.current(database, row.patient))
        line, *first = seen.setdefault(row.id, (row.line, case, planned.source))
        if first != [case, planned.source]:
            raise UnusableError(f"line {line} has the same id")
        stored = _stored_as(database, index, case)
        shown = corrected(case, corrections.of_case(database, index.kind, row.id))
        is_same = stored and (stored.stated or stored.case, stored.source) == (case, planned.source)
        if line != row.line or shown is None or is_same:
            outcome.unchanged += 1
        else:
            changes.append(_Change(row, replace(planned, case=shown, stated=None if shown == case else case)))

    for row in rows:
        if bad := row if isinstance(row, BadRow) else attempt(sort_out, row):
            outcome.bad.append(bad)
    return changes


def _stored_as(database: Database, index: AnyIndex, case: Case) -> Record[Any] | None:
    """The record that has a case's ID. Raises UnusableError if that is another patient's."""
    with index.transaction() as cases:
        stored = cases.by_id(case.id)
    if stored and not identities.current(database, stored.case.patient).may_be(case.patient):
        raise UnusableError("the library has this id for another patient: give the row an id of its own")
    return stored


def _store(learner: Learner, inbox: Inbox, index: AnyIndex, changes: Sequence[_Change], outcome: Imported) -> None:
    """Store a batch, and apply the evidence and the corrections that are held about its patients."""
    require_room(inbox)
    database, batch = learner.database, []
    # Another import may have stored these IDs since the rows were sorted out.
    with database.layout.lock("import"):
        for change in changes:
            new = change.planned
            try:
                stored = _stored_as(database, index, new.case)
            except UnusableError as error:
                outcome.bad.append(BadRow(change.row.line, change.row.id, str(error)))
                continue
            if stored and (stored.stated or stored.case, stored.source) == (new.stated or new.case, new.source):
                outcome.unchanged += 1
                continue
            outcome.replaced += stored is not None
            outcome.added += stored is None
            batch.append(new)
        index.update(batch)
    for patient in {prepared.case.patient for prepared in batch}:
        # A correction stays under the ID that the patient had when it was made.
        ids = identities.aliases(database, patient.id)
        known = biopsies.of_patients(database, ids) or corrections.of_patients(database, ids)
        if known or instances.has_patient(database, patient.id):
            learner.relearn(patient.id)


def import_biopsies(
    learner: Learner, rows: Sequence[Biopsy | BadRow], progress: Progress = lambda rows: None
) -> Imported:
    """Store biopsy results, and attach them to their patients' cases."""
    outcome = Imported(bad=[row for row in rows if isinstance(row, BadRow)])
    results: dict[tuple[Patient, str, str], list[Biopsy]] = {}
    for row in rows:
        if isinstance(row, Biopsy) and _is_erased(learner.database, row.patient):
            outcome.erased += 1
        elif isinstance(row, Biopsy):
            patient = identities.current(learner.database, row.patient)
            results.setdefault((patient, row.laterality, row.date), []).append(replace(row, patient=patient))
    for biopsy in map(biopsies.combined, results.values()):
        earlier = biopsies.put(learner.database, biopsy)
        outcome.unchanged += earlier == biopsy
        outcome.added += earlier is None
        outcome.replaced += earlier not in (None, biopsy)
        learner.relearn(biopsy.patient.id)
        progress(1)
    return outcome


def _is_erased(database: Database, patient: Patient) -> bool:
    return bool(exclusions.erasures(database, exclusions.names_of_patient(patient)))
