"""Both kinds of case in one library, and the search by report text that spans them."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from likecase.cases import Box, Image, Patient, Region, Result, Vote
from likecase.errors import LikecaseError
from likecase.library.generations import Generation
from likecase.library.store import Kind, open_store
from likecase.mammo.patches import Mammogram
from likecase.search.catalogue import Catalogue
from likecase.search.exams import Exams
from likecase.search.ranking import Found, matching, one_for_each_patient
from likecase.search.regions import Regions
from likecase.settings import Settings
from likecase.text.reading import Reader


class Engine:
    """The library in `folder`, which is made if it is not there."""

    def __init__(self, folder: Path, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        self.store = open_store(folder)
        self.reader = Reader(settings.text.terminologies)
        self.regions = Regions(self.store, settings, self.reader)
        self.exams = Exams(self.store, settings, self.reader)
        self.catalogues: dict[Kind, Catalogue[Any, Any]] = {"regions": self.regions, "exams": self.exams}

    def warm_up(self) -> None:
        """Load the models and compiled code now, so that the first request does not wait for them."""
        blank = Mammogram(Image(np.full((64, 64), 128, np.uint8))).patch(Box(16, 16, 32, 32))
        with suppress(LikecaseError):
            self.regions.search(blank, k=1)

    def search_reports(self, text: str, asker: Sequence[Patient] = (), *, k: int = 10) -> Found:
        """The k cases of either kind whose reports are most like `text`, by the cosine of their term weights."""
        reading = self.reader.read(text)
        with ExitStack() as stack:
            rankings, generation = [], 0
            for catalogue in self.catalogues.values():
                shelf = stack.enter_context(catalogue.shelf())
                if shelf.state.count("with_report"):
                    terms, weights = catalogue.models(shelf).text.vector(reading)
                    scores = Generation(shelf).index("terms").look_up(terms).scores(weights, shelf.state.next_number)
                    rankings.append(matching(shelf, scores))
                    generation = max(generation, shelf.state.generation)
            ranked = heapq.merge(*rankings, key=lambda pair: -pair[1])
            listed = list(islice(one_for_each_patient(ranked, asker), k))
        matches = []
        for neighbour in listed:
            if isinstance(neighbour.record.case, Region):
                said = self.regions.terms(neighbour.record)
                region = self.regions.match(neighbour)
                matches.append(replace(region, findings=said.findings, diagnoses=said.diagnoses, reported=True))
            else:
                matches.append(self.exams.match(neighbour))
        cause = "no report shares a term with this text" if rankings else "the library is empty of reports"
        notes = () if listed else (f"No similar reports: {cause}.",)
        if listed and not (reading.findings or reading.diagnoses):
            notes = ("The text affirms no finding that the terminology knows, so the likeness rests on other things.",)
        result = Result(vote=Vote(), matches=tuple(matches))
        return Found(result, tuple(n.record.case.id for n in listed), generation, notes)

    @contextmanager
    def retrained(self, settings: Settings, scratch: Path) -> Iterator[Self]:
        """A passing copy of the library, trained with other settings."""
        with TemporaryDirectory(dir=scratch) as folder:
            self.store.copy(Path(folder) / "library")
            copy = type(self)(Path(folder) / "library", settings)
            for catalogue in copy.catalogues.values():
                if catalogue.needs_training():
                    catalogue.train()
            yield copy
