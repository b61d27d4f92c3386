"""Finds and opens the images that table rows name. The work on them may run in other processes."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any, TypeVar

from likecase.dicom.reading.files import is_dicom, read_file
from likecase.dicom.reading.provenance import has_burned_in_text
from likecase.errors import UnusableError
from likecase.storage.digests import digest
from likecase.tables.rows import BadRow, ImageRow, Row

R = TypeVar("R", bound=Row)
I = TypeVar("I", bound=ImageRow)  # noqa: E741
Opened = TypeVar("Opened")
T = TypeVar("T")

FileMapper = Callable[[Callable[[Sequence[Path], Any], Any], Sequence[tuple[Sequence[Path], Any]]], Iterator[Any]]
"""Calls a function with each task's files and argument, in order and maybe in other processes."""

ROWS_A_TASK = 64


def attempt(work: Callable[[R], T], row: R) -> T | BadRow:
    """The work's result for a row, or a BadRow that says why it has none."""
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
    """A digest of the bytes of a row's images."""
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


def found_files(image: Path | None) -> list[Path]:
    """A row's files, or none if they cannot be listed. The work on the row then meets the error, and reports it."""
    try:
        return image_files(image) if image else []
    except (UnusableError, OSError):
        return []


def on_images(
    map_files: FileMapper,
    load: Callable[[I, Sequence[Path]], Opened],
    work: Callable[[Opened, I], T],
    rows: Iterable[I],
) -> Iterator[T | BadRow]:
    """`work` for each row, in order. `load` opens a row's image, once for neighbouring rows that name the same."""
    tasks = []
    for (image, *_), group in groupby(rows, lambda row: (row.image, row.spacing, row.frame)):
        same, files = list(group), found_files(image)[:1]
        tasks += [(files, same[start : start + ROWS_A_TASK]) for start in range(0, len(same), ROWS_A_TASK)]
    return chain.from_iterable(map_files(partial(_on_image, load, work), tasks))


def _on_image(
    load: Callable[[I, Sequence[Path]], Opened],
    work: Callable[[Opened, I], T],
    files: Sequence[Path],
    rows: Sequence[I],
) -> list[T | BadRow]:
    opened = attempt(lambda row: load(row, files), rows[0])
    if isinstance(opened, BadRow):
        return [BadRow(row.line, row.id, opened.cause) for row in rows]
    return [attempt(partial(work, opened), row) for row in rows]
