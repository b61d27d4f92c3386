"""Importing regions from a table, and answering a table of regions or of whole mammograms."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from likecase.cases import Box, Patient, Region
from likecase.kinds.mammography.features import Query, prepare_region
from likecase.kinds.mammography.loading import mammogram_of
from likecase.kinds.mammography.rows import RegionRow, read_regions
from likecase.kinds.tables import Tables, TableSearch
from likecase.mammo.patches import Mammogram
from likecase.mammo.proposals import propose
from likecase.search.prepared import PreparedCase
from likecase.search.ranking import Found
from likecase.storage.digests import digest
from likecase.tables import images
from likecase.tables.rows import BadRow, ImageRow, Row, read_images

_Described = tuple[Box, Query]


class RegionTables(Tables[Region, RegionRow]):
    def __init__(self) -> None:
        self._content, self._bears_text = cache(images.content_digest), cache(images.bears_text)

    def read_cases(self, table: Path) -> Sequence[RegionRow | BadRow]:
        return read_regions(table, labelled=True)

    def plan(self, row: RegionRow) -> PreparedCase[Region]:
        region = replace(row.region(), burned_in_text=self._bears_text(row.image))
        return PreparedCase(region, digest(self._content(row.image), row.box, row.spacing))

    def prepare(
        self, rows: Sequence[RegionRow], map_files: images.FileMapper
    ) -> Iterable[PreparedCase[Region] | BadRow]:
        return images.on_images(map_files, mammogram_of, _cut, rows)

    def read_queries(self, question: str, table: Path) -> Sequence[Row | BadRow]:
        return read_images(table) if question == "images" else read_regions(table)

    def ask(self, question: str, rows: Sequence[Any], search: TableSearch) -> Iterable[list[Found] | BadRow]:
        def search_regions(regions: list[_Described], asker: list[Patient]) -> list[Found]:
            answers = []
            for box, query in regions:
                found = search.index.search(query, asker, k=search.k, method=search.settings.mammography.method)
                answers.append(replace(found, result=replace(found.result, box=box)))
            return answers

        describe = _proposed if question == "images" else _drawn
        return search.each(rows, images.on_images(search.map_files, mammogram_of, describe, rows), search_regions)


def _cut(mammogram: Mammogram, row: RegionRow) -> PreparedCase[Region]:
    return prepare_region(row.region(), "", mammogram.patch(row.box))


def _drawn(mammogram: Mammogram, row: RegionRow) -> list[_Described]:
    return [(row.box, Query.of(mammogram.patch(row.box)))]


def _proposed(mammogram: Mammogram, row: ImageRow) -> list[_Described]:
    return [(proposal.box, Query.of(mammogram.patch(proposal.box))) for proposal in propose(mammogram)]
