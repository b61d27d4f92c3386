"""Importing nodules from a table, and answering a table of drawings on CT slices."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from likecase.cases import Patient
from likecase.dicom.reading.slices import CtSlice, read_ct_slice
from likecase.errors import UnusableError
from likecase.kinds.nodules.features import prepare_nodule
from likecase.kinds.nodules.rows import NoduleRow, read_nodules
from likecase.kinds.nodules.schema import Nodule
from likecase.kinds.tables import Tables, TableSearch
from likecase.nodules.descriptor import Description, describe
from likecase.nodules.patches import Patch, cut
from likecase.search.prepared import PreparedCase
from likecase.search.ranking import Found
from likecase.storage.digests import digest
from likecase.tables import images
from likecase.tables.rows import BadRow


class NoduleTables(Tables[Nodule, NoduleRow]):
    def __init__(self) -> None:
        self._content, self._bears_text = cache(images.content_digest), cache(images.bears_text)

    def read_cases(self, table: Path) -> Sequence[NoduleRow | BadRow]:
        return read_nodules(table, labelled=True)

    def plan(self, row: NoduleRow) -> PreparedCase[Nodule]:
        nodule = replace(row.nodule, burned_in_text=self._bears_text(row.image))
        return PreparedCase(nodule, digest(self._content(row.image), nodule.box, row.spacing))

    def prepare(
        self, rows: Sequence[NoduleRow], map_files: images.FileMapper
    ) -> Iterable[PreparedCase[Nodule] | BadRow]:
        return images.on_images(map_files, slice_of, _prepared, rows)

    def read_queries(self, question: str, table: Path) -> Sequence[NoduleRow | BadRow]:
        return read_nodules(table)

    def ask(self, question: str, rows: Sequence[NoduleRow], search: TableSearch) -> Iterable[list[Found] | BadRow]:
        def search_one(described: Description, asker: list[Patient]) -> list[Found]:
            return [search.index.search(described, asker, k=search.k)]

        return search.each(rows, images.on_images(search.map_files, slice_of, _described, rows), search_one)


def slice_of(row: NoduleRow, copies: Sequence[Path] = ()) -> CtSlice:
    """A table row's slice, read from `copies` if there are any. The row's spacing wins over the file's."""
    if row.image.is_dir():
        raise UnusableError("image is a folder: name the one slice that the box lies on")
    ct = read_ct_slice((copies or images.image_files(row.image))[0])
    return replace(ct, spacing=row.spacing) if row.spacing else ct


def patch_of(ct: CtSlice, row: NoduleRow) -> Patch:
    return cut(ct.hounsfield, ct.spacing, ct.box(row.nodule.box))


def _described(ct: CtSlice, row: NoduleRow) -> Description:
    return describe(patch_of(ct, row))


def _prepared(ct: CtSlice, row: NoduleRow) -> PreparedCase[Nodule]:
    patch = patch_of(ct, row)
    return prepare_nodule(row.nodule, "", patch, describe(patch))
