"""Importing regions from a table, and answering a table of regions or of whole mammograms."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from likecase.cases import Box, Patient, Region
from likecase.kinds.mammography import mining
from likecase.kinds.mammography.features import Query, prepare_region
from likecase.kinds.mammography.loading import image_type_at, mammogram_of
from likecase.kinds.mammography.rows import RegionRow, read_regions
from likecase.kinds.tables import Tables, TableSearch
from likecase.library.segments import Floats
from likecase.mammo.patches import Mammogram
from likecase.mammo.proposals import propose
from likecase.search.prepared import PreparedCase
from likecase.search.ranking import Found
from likecase.settings import Settings
from likecase.storage.digests import digest
from likecase.tables import images
from likecase.tables.rows import BadRow, ImageRow, Row, read_images


class RegionTables(Tables[Region, RegionRow]):
    def __init__(self) -> None:
        self._content, self._bears_text = cache(images.content_digest), cache(images.bears_text)
        self._image_type = cache(image_type_at)

    def read_cases(self, table: Path) -> Sequence[RegionRow | BadRow]:
        return read_regions(table, labelled=True)

    def plan(self, row: RegionRow) -> PreparedCase[Region]:
        region = replace(
            row.region(), burned_in_text=self._bears_text(row.image), image_type=self._image_type(row.image)
        )
        return PreparedCase(region, digest(self._content(row.image), row.box, row.spacing, *filter(None, [row.frame])))

    def prepare(
        self, rows: Sequence[RegionRow], map_files: images.FileMapper
    ) -> Iterable[PreparedCase[Region] | BadRow]:
        return images.on_images(map_files, mammogram_of, _cut, rows)

    def mined_normals(
        self, rows: Sequence[RegionRow], settings: Settings, map_files: images.FileMapper
    ) -> Iterable[Sequence[RegionRow]]:
        return mining.mined_normals(rows, settings.mammography.normals_per_mass, map_files)

    def read_queries(self, question: str, table: Path) -> Sequence[Row | BadRow]:
        return read_images(table) if question == "images" else read_regions(table)

    def ask(self, question: str, rows: Sequence[Any], search: TableSearch) -> Iterable[list[Found] | BadRow]:
        options = {"k": search.k, "method": search.settings.mammography.method}

        def search_proposed(regions: list[tuple[Box, Query]], asker: list[Patient]) -> list[Found]:
            return [_at(box, search.index.search(query, asker, **options)) for box, query in regions]

        if question == "images":
            return search.each(rows, images.on_images(search.map_files, mammogram_of, _proposed, rows), search_proposed)
        return _by_lesion(rows, images.on_images(search.map_files, mammogram_of, _drawn, rows), search, options)


def _by_lesion(
    rows: Sequence[RegionRow], queries: Iterable[Query | BadRow], search: TableSearch, options: dict[str, Any]
) -> Iterator[list[Found] | BadRow]:
    """Each row's result, in order. A row's is held back until the last row of its lesion has been searched."""
    keys = [(row.patient, row.lesion.casefold()) if row.lesion else place for place, row in enumerate(rows)]
    last = {key: place for place, key in enumerate(keys)}
    views: dict[object, dict[int, tuple[Found, Floats]]] = defaultdict(dict)
    ready: dict[int, list[Found] | BadRow] = {}
    given = 0
    for place, (row, key, query) in enumerate(zip(rows, keys, queries, strict=True)):
        asker = search.identities(row.patient)
        if isinstance(query, BadRow):
            ready[place] = query
        else:
            views[key][place] = search.index.search_view(query, asker, **options), query.encoding.lesion_vector
        if place == last[key] and (lesion := views.pop(key, None)):
            joint = search.index.as_lesion(list(lesion.values()), asker)
            ready |= {at: [_at(rows[at].box, found)] for at, found in zip(lesion, joint, strict=True)}
        while given in ready:
            yield ready.pop(given)
            given += 1


def _at(box: Box, found: Found) -> Found:
    return replace(found, result=replace(found.result, box=box))


def _cut(mammogram: Mammogram, row: RegionRow) -> PreparedCase[Region]:
    return prepare_region(row.region(), "", mammogram.patch(row.box))


def _drawn(mammogram: Mammogram, row: RegionRow) -> Query:
    return Query.on(mammogram, row.box)


def _proposed(mammogram: Mammogram, row: ImageRow) -> list[tuple[Box, Query]]:
    return [(proposal.box, Query.on(mammogram, proposal.box)) for proposal in propose(mammogram)]
