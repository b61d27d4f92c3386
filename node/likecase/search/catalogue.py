"""One kind of case in the library: adding, removing and retraining, with the indexes kept in step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np
from filelock import FileLock

from likecase.cases import Exam, Match, Region
from likecase.errors import StorageError
from likecase.library.generations import Arrays, Entries, Generation
from likecase.library.segments import Postings
from likecase.library.shelf import C, Neighbour, Record, Shelf, State, Terms, open_shelf
from likecase.library.store import Kind, Store
from likecase.search import facets
from likecase.settings import Settings
from likecase.text.breast import margin_terms, shape_terms
from likecase.text.reading import Reader, affirmed
from likecase.text.weighting import TextModel

M = TypeVar("M")
Progress = Callable[[int], None]
Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like `map`, but maybe in other processes."""

BATCH = 1000
MAX_REPORTS_FITTED = 100_000
RETRAIN_AFTER_CASES, RETRAIN_AFTER_SHARE = 20, 0.25


@dataclass(frozen=True, eq=False)
class Draft(Generic[C]):
    """A case, ready to be stored."""

    case: C
    source: str = ""
    material: bytes = b""
    features: Arrays = field(default_factory=dict)
    """Whatever was already computed from the material, so that indexing need not do it again."""


@dataclass(frozen=True, eq=False)
class Models(Generic[M]):
    generation: int
    text: TextModel
    image: M


class Catalogue(ABC, Generic[C, M]):
    kind: Kind

    def __init__(self, store: Store, settings: Settings, reader: Reader) -> None:
        self.store = store
        self.settings = settings
        self.reader = reader
        self._models: Models[M] | None = None
        # Indexing a case reads its report for several indexes in a row, and shapes and margins repeat.
        self._read = lru_cache(8)(reader.read)
        self._outline = lru_cache(1024)(
            lambda shape, margins: (shape_terms(reader, shape), margin_terms(reader, margins))
        )

    @abstractmethod
    def image_recipe(self) -> dict[str, str]:
        """The settings that shape the image indexes. "features" names the code that describes an image."""

    @abstractmethod
    def fit_image_models(
        self, shelf: Shelf[C], text: TextModel, progress: Progress, spread: Spread
    ) -> dict[str, Arrays]: ...

    @abstractmethod
    def load_image_models(self, arrays: Mapping[str, Arrays], recipe: Mapping[str, str]) -> M: ...

    @abstractmethod
    def image_entries(self, models: M, draft: Draft[C]) -> Entries: ...

    @abstractmethod
    def match(self, neighbour: Neighbour[C], picture: Any = None) -> Match:
        """What another patient's record may show of a case."""

    def stored_features(self, shelf: Shelf[C], numbers: Sequence[int]) -> Mapping[int, Arrays]:
        """What the live indexes hold that would be slow to compute again."""
        return {}

    def described(self, drafts: Sequence[Draft[C]], spread: Spread) -> Iterable[Draft[C]]:
        """The drafts, with whatever is slow about indexing them already in their features."""
        return drafts

    def shelf(self, *, write: bool = False) -> AbstractContextManager[Shelf[C]]:
        return open_shelf(self.store, self.kind, write=write)

    def recipe(self) -> dict[str, str]:
        return {"terminology": self.reader.name, "variant": self.settings.text.variant, **self.image_recipe()}

    def has_current_features(self, state: State) -> bool:
        return not state.recipe or state.recipe["features"] == self.image_recipe()["features"]

    def models(self, shelf: Shelf[C]) -> Models[M]:
        """The live generation's models."""
        if not self.has_current_features(shelf.state):
            raise StorageError("the library was indexed by another release: run `likecase train`, or let `serve` do it")
        models = self._models
        if models is None or models.generation != shelf.state.generation:
            models = self._models = self._load(shelf.state.generation, Generation(shelf).models(), shelf.state.recipe)
        return models

    def _load(self, generation: int, arrays: Mapping[str, Arrays], recipe: Mapping[str, str]) -> Models[M]:
        text = (
            TextModel.from_arrays(arrays["text"]) if "text" in arrays else TextModel.fit([], self.settings.text.variant)
        )
        return Models(generation, text, self.load_image_models(arrays, recipe))

    def terms(self, record: Record[C]) -> Terms:
        """As they were stored, unless the terminologies have changed since."""
        if record.terms.terminology == self.reader.name:
            return record.terms
        case = record.case
        report, stated = self._read(case.report), self._read(case.diagnosis if isinstance(case, Exam) else "")
        return Terms(
            self.reader.name,
            *affirmed(report, stated),
            *(self._outline(case.as_shown.shape, case.as_shown.margins) if isinstance(case, Region) else ("", "")),
        )

    def entries(self, models: Models[M], draft: Draft[C]) -> Entries:
        entries = dict(self.image_entries(models.image, draft)) if draft.material else {}
        if draft.case.report:
            entries["terms"] = Postings(*models.text.vector(self._read(draft.case.report)))
        entries["facets"] = facets.postings(draft.case, self.terms(Record(draft.case)))
        return entries

    def drafts(self, shelf: Shelf[C], records: Sequence[Record[C]], *, afresh: bool = False) -> list[Draft[C]]:
        """Held cases as drafts."""
        features = {} if afresh else self.stored_features(shelf, [record.number for record in records])
        return [Draft(r.case, r.source, shelf.material(r.number), features.get(r.number, {})) for r in records]

    def revised(self, shelf: Shelf[C], record: Record[C], case: C) -> Draft[C]:
        """A held case's pixels, under other facts."""
        return replace(self.drafts(shelf, [record])[0], case=case)

    def update(
        self, put: Sequence[Draft[C]] = (), remove: Iterable[str] = (), *, only_if: Callable[[], bool] = lambda: True
    ) -> None:
        """Add or replace some cases and remove others by ID, in one transaction.

        `only_if` is asked once no other writer can come between it and the change.
        """
        put = list({draft.case.id: draft for draft in put}.values())
        ids = {*remove, *(draft.case.id for draft in put)}
        while ids:
            # Entries take time, so they are made before the write lock is taken, and again if the generation moved on.
            with self.shelf() as shelf:
                models = self.models(shelf) if put else None
            entries = [(self.entries(models, d), self.terms(Record(d.case))) for d in put] if models else []
            with self.shelf(write=True) as shelf:
                if models and models.generation != shelf.state.generation:
                    continue
                if only_if():
                    self._write(shelf, ids, put, entries)
                return

    def _write(
        self, shelf: Shelf[C], ids: set[str], put: Sequence[Draft[C]], entries: Sequence[tuple[Entries, Terms]]
    ) -> None:
        if old := {record.case.id: record for record in map(shelf.by_id, ids) if record}:
            shelf.remove(list(old.values()))
            for generation in (shelf.state.generation, shelf.state.generation + 1):
                Generation(shelf, generation).remove([record.number for record in old.values()])
        numbered = []
        for draft, (postings, terms) in zip(put, entries, strict=True):
            reference = old[draft.case.id].reference if draft.case.id in old else ""
            record = shelf.add(Record(draft.case, draft.source, reference, terms=terms), draft.material)
            numbered.append((record.number, postings))
        Generation(shelf).add(numbered)
        if not shelf.state.recipe:
            shelf.update_state(recipe=self.recipe())

    def erase(self, patient_ids: Iterable[str], concerns: Callable[[C], bool]) -> list[Record[C]]:
        """Remove those cases of these patient IDs that `concerns` picks, and return them."""
        with self.shelf(write=True) as shelf:
            records = [r for one in patient_ids for r in shelf.by_patient_id(one) if concerns(r.case)]
            if records:
                self._write(shelf, {record.case.id for record in records}, [], [])
        return records

    def training_lock(self) -> AbstractContextManager[object]:
        return FileLock(self.store.folder / f"{self.kind}.training")

    def needs_training(self) -> bool:
        with self.shelf() as shelf:
            state = shelf.state
        enough = max(RETRAIN_AFTER_CASES, RETRAIN_AFTER_SHARE * state.trained_cases)
        return state.next_number - state.trained_number >= enough or state.recipe not in ({}, self.recipe())

    def train(self, progress: Progress = lambda cases: None, spread: Spread = map, *, afresh: bool = False) -> None:
        """Build a new generation beside the live one, and switch to it in the transaction that completes it.

        With `afresh`, nothing is taken from the live indexes.
        """
        with self.training_lock():
            with self.shelf() as shelf:
                fitted, recipe = shelf.state, self.recipe()
                reports = (r.case.report for r in sample(shelf, MAX_REPORTS_FITTED) if r.case.report)
                text = TextModel.fit(map(self.reader.read, reports), self.settings.text.variant)
                arrays = {"text": text.arrays(), **self.fit_image_models(shelf, text, progress, spread)}
            models = self._load(fitted.generation + 1, arrays, recipe)
            with self.shelf(write=True) as shelf:
                Generation(shelf, models.generation).drop()  # What an interrupted training left.
                Generation(shelf, models.generation).save_models(arrays)

            start = 0
            while True:
                with self.shelf() as shelf:
                    records = list(islice(shelf.records(start), BATCH))
                    drafts = self.drafts(shelf, records, afresh=afresh)
                entries = []
                for record, draft in zip(records, self.described(drafts, spread), strict=True):
                    entries.append((record.number, self.entries(models, draft)))
                    start = record.number + 1
                    progress(1)
                with self.shelf(write=True) as shelf:
                    Generation(shelf, models.generation).add([entry for entry in entries if shelf.holds(entry[0])])
                    if next(shelf.records(start), None) is None:
                        Generation(shelf).drop()
                        shelf.update_state(
                            generation=models.generation,
                            recipe=recipe,
                            trained_cases=fitted.count(),
                            trained_number=fitted.next_number,
                        )
                        return


def sample(shelf: Shelf[C], size: int) -> Iterable[Record[C]]:
    """Every case, or a seeded choice of `size` of them."""
    held = shelf.state.count()
    chosen = np.zeros(held, bool)
    chosen[np.random.default_rng(0).choice(held, min(held, size), replace=False)] = True
    return (record for record, taken in zip(shelf.records(), chosen, strict=True) if taken)
