"""Opens and describes the images that table rows name. These functions run in other processes."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import TypeVar

from likecase.chest.description import Description
from likecase.dicom.pixels import read_picture
from likecase.dicom.reading.files import is_dicom, read_file
from likecase.dicom.reading.images import has_burned_in_text
from likecase.errors import UnusableError
from likecase.mammo.patches import Mammogram
from likecase.pipeline.jobs.pool import Pool
from likecase.pipeline.opening import describe_exam
from likecase.storage.digests import digest
from likecase.tables.rows import BadRow, ExamRow, ImageRow, Row

R = TypeVar("R", bound=Row)
I = TypeVar("I", bound=ImageRow)  # noqa: E741
T = TypeVar("T")

ROWS_A_TASK = 64


def attempt(work: Callable[[R], T], row: R) -> T | BadRow:
    try:
        return work(row)
    except UnusableError as error:
        return BadRow(row.line, row.id, str(error))
    except OSError as error:
        return BadRow(row.line, row.id, f"the image cannot be read: {error.strerror}")


def image_files(path: Path) -> list[Path]:
    """The file, or those of a series' folder."""
    if not path.exists():
        raise UnusableError(f"the image {path} does not exist")
    if not path.is_dir():
        return [path]
    found = sorted(file for file in path.rglob("*") if file.is_file() and not file.name.startswith("."))
    if not found:
        raise UnusableError(f"the folder {path} is empty")
    return [file for file in found if is_dicom(file)] or found


def content_digest(path: Path) -> str:
    digests = []
    for file in image_files(path):
        with file.open("rb") as content:
            digests.append(hashlib.file_digest(content, "sha256").hexdigest())
    return digest(*digests)


def bears_text(path: Path) -> bool:
    """Whether a DICOM file among a row's images says that it has burned-in text."""
    for file in image_files(path):
        with suppress(UnusableError):
            if has_burned_in_text(read_file(file).header):
                return True
    return False


def on_mammograms(pool: Pool, work: Callable[[Mammogram, I], T], rows: Iterable[I]) -> Iterator[T | BadRow]:
    """`work` for each row, in order. Neighbouring rows of one image share its opening."""
    tasks = []
    for (image, _), group in groupby(rows, lambda row: (row.image, row.spacing)):
        same, files = list(group), _found(image)[:1]
        tasks += [(files, same[start : start + ROWS_A_TASK]) for start in range(0, len(same), ROWS_A_TASK)]
    return chain.from_iterable(pool.map_files(partial(_on_mammogram, work), tasks))


def on_exams(pool: Pool, work: Callable[[ExamRow, Sequence[Path]], T], rows: Sequence[ExamRow]) -> Iterator[T | BadRow]:
    return pool.map_files(partial(_on_exam, work), [(_found(row.image), row) for row in rows])


def _found(image: Path | None) -> list[Path]:
    """With none, the row's own turn tells why."""
    try:
        return image_files(image) if image else []
    except (UnusableError, OSError):
        return []


def _on_mammogram(work: Callable[[Mammogram, I], T], files: Sequence[Path], rows: Sequence[I]) -> list[T | BadRow]:
    opened = attempt(partial(mammogram_of, files=files), rows[0])
    if isinstance(opened, BadRow):
        return [BadRow(row.line, row.id, opened.cause) for row in rows]
    return [attempt(partial(work, opened), row) for row in rows]


def _on_exam(work: Callable[[ExamRow, Sequence[Path]], T], files: Sequence[Path], row: ExamRow) -> T | BadRow:
    return attempt(lambda row: work(row, files), row)


def mammogram_of(row: ImageRow, files: Sequence[Path] = ()) -> Mammogram:
    return Mammogram(read_picture((files or image_files(row.image))[0], row.spacing))


def described(row: ExamRow, files: Sequence[Path] = ()) -> Description:
    if row.image is None:
        raise UnusableError("image is empty")
    return describe_exam(files or image_files(row.image))
