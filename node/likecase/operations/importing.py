"""Adds cases from tables and from DICOM files. Importing the same thing twice adds nothing."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from shutil import copyfile
from tempfile import mkstemp
from typing import Any, TypeVar

from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info

from likecase.cases import Biopsy, Case, Exam, Origin, Pathology, Region
from likecase.errors import StorageError, UnusableError
from likecase.mammo.patches import Mammogram
from likecase.operations import row_images
from likecase.pipeline import retraining
from likecase.pipeline.home import Home
from likecase.pipeline.jobs.pool import Pool
from likecase.pipeline.learning import relearn
from likecase.search.catalogue import Catalogue, Draft, Progress
from likecase.search.exams import draft_exam
from likecase.search.region_drafts import draft_region
from likecase.storage import biopsies, corrections, identities, instances
from likecase.storage.digests import digest
from likecase.tables.rows import BadRow, ExamRow, RegionRow, Row

R = TypeVar("R", bound=Row)

BATCH = 250


@dataclass
class Imported:
    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    bad: list[BadRow] = field(default_factory=list)


def import_regions(home: Home, rows: Sequence[RegionRow | BadRow], progress: Progress = lambda rows: None) -> Imported:
    content, bears_text = cache(row_images.content_digest), cache(row_images.bears_text)

    def plan(row: RegionRow) -> Draft[Region]:
        region = replace(row.region(), burned_in_text=bears_text(row.image))
        return Draft(region, digest(content(row.image), row.box, row.spacing))

    return _import(home, home.engine.regions, rows, plan, _cut, row_images.on_mammograms, progress)


def import_exams(home: Home, rows: Sequence[ExamRow | BadRow], progress: Progress = lambda rows: None) -> Imported:
    def plan(row: ExamRow) -> Draft[Exam]:
        home.engine.reader.read(row.report)  # Refuses an overlong report with its row, and not with its whole batch.
        if row.image is None:
            return Draft(row.exam())
        exam = replace(row.exam(), burned_in_text=row_images.bears_text(row.image))
        return Draft(exam, row_images.content_digest(row.image))

    return _import(home, home.engine.exams, rows, plan, _describe, row_images.on_exams, progress)


def _cut(mammogram: Mammogram, row: RegionRow) -> Draft[Region]:
    return draft_region(row.region(), "", mammogram.patch(row.box))


def _describe(row: ExamRow, files: Sequence[Path]) -> Draft[Exam]:
    return draft_exam(row.exam(), "", row_images.described(row, files)) if row.image else Draft(row.exam())


def _import(
    home: Home,
    catalogue: Catalogue[Any, Any],
    rows: Sequence[R | BadRow],
    plan: Callable[[R], Draft[Any]],
    work: Callable[..., Draft[Any]],
    spread: Callable[[Pool, Any, list[R]], Iterable[Draft[Any] | BadRow]],
    progress: Progress,
) -> Imported:
    outcome = Imported()
    todo: list[tuple[R, Draft[Any], bool]] = []
    seen: dict[str, tuple[int, Case, str]] = {}

    def sort_out(row: R) -> None:
        planned = plan(row)
        case = replace(planned.case, patient=identities.current(home.database, row.patient))
        line, *first = seen.setdefault(row.id, (row.line, case, planned.source))
        if first != [case, planned.source]:
            raise UnusableError(f"line {line} has the same id")
        with catalogue.shelf() as shelf:
            held = shelf.by_id(row.id)
        if held and not identities.current(home.database, held.case.patient).may_be(case.patient):
            raise UnusableError("the library has this id for another patient: give the row an id of its own")
        correction = corrections.of_case(home.database, catalogue.kind, row.id)
        withdrawn = correction and not correction.label
        if correction and correction.label:
            case = replace(case, label=correction.label)
        if line != row.line or withdrawn or (held and (held.case, held.source) == (case, planned.source)):
            outcome.unchanged += 1
        else:
            todo.append((row, replace(planned, case=case), held is not None))

    for row in rows:
        if bad := row if isinstance(row, BadRow) else row_images.attempt(sort_out, row):
            outcome.bad.append(bad)
    progress(len(rows) - len(todo))

    batch: list[Draft[Any]] = []
    for (_, planned, replaces), draft in zip(todo, spread(home.pool, work, [row for row, _, _ in todo]), strict=True):
        if isinstance(draft, BadRow):
            outcome.bad.append(draft)
        else:
            batch.append(replace(draft, case=planned.case, source=planned.source))
            outcome.replaced += replaces
            outcome.added += not replaces
        if len(batch) == BATCH:
            _store(home, catalogue, batch)
        progress(1)
    _store(home, catalogue, batch)
    if home.layout.is_served():
        retraining.follow_growth(home.database, home.engine)
    outcome.bad.sort(key=lambda bad: bad.line)
    return outcome


def _store(home: Home, catalogue: Catalogue[Any, Any], batch: list[Draft[Any]]) -> None:
    _require_room(home, 0)
    catalogue.update(batch)
    for patient in {draft.case.patient for draft in batch}:
        # A correction stays under the ID that the patient had when it was made.
        ids = [one.id for one in identities.all_of(home.database, patient)]
        if biopsies.of_patients(home.database, ids) or corrections.of_patients(home.database, ids):
            relearn(home, patient.id)
    batch.clear()


def import_biopsies(home: Home, rows: Sequence[Biopsy | BadRow], progress: Progress = lambda rows: None) -> Imported:
    outcome = Imported(bad=[row for row in rows if isinstance(row, BadRow)])
    results: dict[Biopsy, set[Pathology]] = {}
    for row in rows:
        if isinstance(row, Biopsy):
            patient = identities.current(home.database, row.patient)
            results.setdefault(replace(row, patient=patient, pathology=""), set()).add(row.pathology)
    for biopsy, pathologies in results.items():
        # Two results for one breast and day are two lesions, and nothing says which is the drawn one.
        pathology = pathologies.pop() if len(pathologies) == 1 else ""
        earlier = biopsies.put(home.database, replace(biopsy, pathology=pathology))
        outcome.unchanged += earlier == pathology
        outcome.added += earlier is None
        outcome.replaced += earlier not in (None, pathology)
        relearn(home, biopsy.patient.id)
        progress(1)
    return outcome


def files_under(paths: Iterable[Path]) -> list[Path]:
    found = []
    for path in paths:
        if not path.exists():
            raise UnusableError(f"{path} does not exist")
        found += sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    return found


def copy_to_inbox(home: Home, files: Iterable[Path]) -> Iterator[bool]:
    """Treat files as if they had been sent to the learning title. Yields for each whether it is a DICOM object."""
    for file in files:
        uid = _stored_uid(file)
        if uid:
            _require_room(home, file.stat().st_size)
            descriptor, name = mkstemp(dir=home.layout.scratch, suffix=".copy")
            os.close(descriptor)
            try:
                home.inbox.keep(copyfile(file, Path(name)), uid, Origin(""))
            finally:
                Path(name).unlink(missing_ok=True)
        yield bool(uid)


def damaged_among(home: Home, files: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    """The imported files that failed, each with the reason."""
    for file in files:
        if (held := instances.by_uid(home.database, _stored_uid(file))) and held.failed:
            yield file, held.reason


def _stored_uid(file: Path) -> str:
    """Empty for what is not a DICOM object. One that is too damaged to say goes in under its path, to be set aside."""
    try:
        meta = read_file_meta_info(file)
        is_directory = meta.get("MediaStorageSOPClassUID") == "1.2.840.10008.1.3.10"
        return "" if is_directory else str(meta.get("MediaStorageSOPInstanceUID") or file)
    except InvalidDicomError:
        return ""
    except PermissionError:
        raise
    except Exception:
        return str(file)


def _require_room(home: Home, size: int) -> None:
    if not home.inbox.has_room(size):
        raise StorageError("the disk has less than limits.free_disk_mb left; what was imported so far is kept")
