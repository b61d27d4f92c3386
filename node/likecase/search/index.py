"""One kind of case in the library: adding, removing and retraining, with the index files kept in step."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Generic

import msgspec
from filelock import FileLock

from likecase.errors import StorageError
from likecase.library.generations import Arrays, Entries, Generation
from likecase.library.records import C, Record, State, Terms
from likecase.library.segments import Postings
from likecase.library.store import Store
from likecase.library.transaction import CaseTransaction
from likecase.search import facets
from likecase.search.calibration import measure
from likecase.search.fitting import Fitting, next_batch, sample
from likecase.search.methods import CaseMethods, M
from likecase.search.prepared import Mapper, PreparedCase, Progress
from likecase.search.schedule import is_training_due
from likecase.search.vote_records import VoteRecord, VoteRecords, read_records, write_records
from likecase.settings import Settings
from likecase.text.reading import Reader
from likecase.text.weighting import TextModel

MAX_REPORTS_FITTED = 100_000


@dataclass(frozen=True, eq=False)
class Models(Generic[M]):
    """One generation's fitted models."""

    generation: int
    text: TextModel
    image: M


class CaseIndex(CaseMethods[C, M]):
    """The searchable cases of one kind. Each kind's subclass fills in `CaseMethods`.

    `config` holds the settings and code versions that shape the index files. Its "features" names the code that
    describes an image.
    """

    def __init__(self, kind: str, store: Store, settings: Settings, reader: Reader, config: dict[str, str]) -> None:
        super().__init__(reader)
        self.kind, self.store, self.settings, self.config = kind, store, settings, config
        self._models: Models[M] | None = None

    def transaction(self, *, write: bool = False) -> AbstractContextManager[CaseTransaction[C]]:
        return self.store.transaction(self.kind, write=write)

    def has_current_features(self, state: State) -> bool:
        return not state.index_config or state.index_config["features"] == self.config["features"]

    def models(self, cases: CaseTransaction[C]) -> Models[M]:
        """The live generation's models."""
        state, models = cases.state, self._models
        if models is None or models.generation != state.generation:
            models = self._models = self._load(state.generation, Generation(cases).models(), state.index_config)
        return models

    def image_models(self, cases: CaseTransaction[C]) -> M:
        """The live generation's image models. Raises StorageError if they cannot take this release's descriptors."""
        if not (self.has_current_features(cases.state) or self.is_comparable(cases.state.index_config["features"])):
            raise StorageError("the library was indexed by another release: run `likecase train`, or let `serve` do it")
        return self.models(cases).image

    def vote_records(self, cases: CaseTransaction[C]) -> VoteRecords:
        """What the live generation's votes are worth. Every vote must pass through them before it is given."""
        return VoteRecords(read_records(cases), self.shipped_calibrations())

    def _load(self, generation: int, arrays: Mapping[str, Arrays], config: Mapping[str, str]) -> Models[M]:
        variant = self.settings.text.variant
        text = TextModel.from_arrays(arrays["text"]) if "text" in arrays else TextModel.fit([], variant)
        return Models(generation, text, self.load_image_models(arrays, config))

    def terms(self, record: Record[C]) -> Terms:
        """A case's terms as they were stored, or read anew if the terminologies have changed since."""
        return record.terms if record.terms.terminology == self.reader.name else self.read_terms(record.case)

    def entries(self, models: Models[M], prepared: PreparedCase[C]) -> Entries:
        """A case's postings in every file."""
        case = prepared.case
        entries = dict(self.image_entries(models.image, prepared)) if prepared.material else {}
        if case.report:
            entries["terms"] = Postings(*models.text.vector(self.read(case.report)))
        entries["facets"] = facets.postings(self.facets(case, self.read_terms(case)))
        return entries

    def prepared(
        self, cases: CaseTransaction[C], records: Sequence[Record[C]], *, afresh: bool = False
    ) -> list[PreparedCase[C]]:
        """Stored cases with their material, and unless `afresh`, with the features that the live files hold."""
        features = {} if afresh else self.stored_features(cases, [record.number for record in records])
        return [
            PreparedCase(
                r.case,
                r.source,
                cases.material(r.number),
                features.get(r.number, {}),
                withheld=r.case.burned_in_text or r.withheld,
            )
            for r in records
        ]

    def revised(self, cases: CaseTransaction[C], record: Record[C], case: C) -> PreparedCase[C]:
        """A stored case's pixels, under other facts."""
        return replace(self.prepared(cases, [record])[0], case=case)

    def update(
        self,
        put: Sequence[PreparedCase[C]] = (),
        remove: Iterable[str] = (),
        *,
        only_if: Callable[[], bool] = lambda: True,
    ) -> None:
        """Add or replace some cases and remove others by ID, in one transaction.

        `only_if` is asked once no other writer can come between it and the change.
        """
        put = [replace(one, withheld=self.must_withhold(one)) for one in {one.case.id: one for one in put}.values()]
        ids = {*remove, *(one.case.id for one in put)}
        while ids:
            # Entries take time, so they are made before the write lock is taken, and again if the generation moved on.
            with self.transaction() as cases:
                models = self.models(cases) if put else None
                if any(one.material for one in put):
                    self.image_models(cases)
            indexed = [(one, self.entries(models, one), self.read_terms(one.case)) for one in put] if models else []
            with self.transaction(write=True) as cases:
                if models and models.generation != cases.state.generation:
                    continue
                if only_if():
                    self._write(cases, ids, indexed)
                return

    def _write(
        self, cases: CaseTransaction[C], ids: set[str], indexed: Sequence[tuple[PreparedCase[C], Entries, Terms]]
    ) -> None:
        if old := {record.case.id: record for record in map(cases.by_id, ids) if record}:
            cases.remove(list(old.values()))
            for generation in (cases.state.generation, cases.state.generation + 1):
                Generation(cases, generation).remove([record.number for record in old.values()])
        numbered = []
        for one, entries, terms in indexed:
            reference = old[one.case.id].reference if one.case.id in old else one.reference
            record = Record(one.case, one.source, reference, terms=terms, stated=one.stated, withheld=one.withheld)
            record = cases.add(record, one.material)
            numbered.append((record.number, entries))
        Generation(cases).add(numbered)
        if not cases.state.index_config:
            cases.update_state(index_config=self.config)

    def erase(self, patient_ids: Iterable[str], concerns: Callable[[C], bool]) -> list[Record[C]]:
        """Remove those cases of these patient IDs that `concerns` picks, and return them."""
        with self.transaction(write=True) as cases:
            records = [r for one in patient_ids for r in cases.by_patient_id(one) if concerns(r.case)]
            if records:
                self._write(cases, {record.case.id for record in records}, [])
        return records

    def outdate_models(self, numbers: Sequence[int]) -> bool:
        """Make training due if the live models may hold data of these cases. Returns whether they may."""
        if not (self.models_keep_samples and numbers):
            return False
        with self._training_lock(), self.transaction(write=True) as cases:
            if fitted := min(numbers) < cases.state.trained_number:
                cases.update_state(index_config=cases.state.index_config | {"erased": "yes"})
        return fitted

    def holds_erased(self) -> bool:
        """Whether the live models may hold data of erased cases, and so must be trained anew."""
        return "erased" in self.store.state(self.kind).index_config

    def _training_lock(self) -> AbstractContextManager[object]:
        return FileLock(self.store.folder / f"{self.kind}.training")

    def needs_training(self) -> bool:
        return is_training_due(self.store.state(self.kind), self.config)

    def train(self, progress: Progress = lambda cases: None, mapper: Mapper = map, *, afresh: bool = False) -> None:
        """Build and measure a new generation beside the live one, and switch in the transaction that completes it.

        With `afresh`, nothing is taken from the live index files.
        """
        with self._training_lock():
            if not self.has_current_features(self.store.state(self.kind)):
                self._renew_materials(progress)
            self._renew_records(progress)
            with self.transaction() as cases:
                reports = (r.case.report for r in sample(cases, MAX_REPORTS_FITTED) if r.case.report)
                text = TextModel.fit(map(self.reader.read, reports), self.settings.text.variant)
                fitting, fitted = Fitting(cases, text, progress, mapper), cases.state
                arrays = {"text": text.arrays(), **self.fit_image_models(fitting)}
            models = self._load(fitted.generation + 1, arrays, self.config)
            with self.transaction(write=True) as cases:
                Generation(cases, models.generation).drop()  # What an interrupted training left.
                Generation(cases, models.generation).save_models(arrays)

            start, records = 0, None
            while True:
                entries = self._next_entries(models, fitting, start, afresh)
                start = entries[-1][0] + 1 if entries else start
                with self.transaction(write=True) as cases:
                    Generation(cases, models.generation).add([entry for entry in entries if cases.holds(entry[0])])
                    complete = next(cases.records(start), None) is None
                    if complete and records is not None:
                        Generation(cases).drop()
                        trained = {"trained_cases": fitted.count(), "trained_number": fitted.next_number}
                        cases.update_state(generation=models.generation, index_config=self.config, **trained)
                        write_records(cases, records)
                        return
                if complete:
                    records = self._measure(models, progress)

    def _renew_materials(self, progress: Progress) -> None:
        with self.transaction() as cases:
            numbers = range(cases.state.next_number)
        for number in numbers:
            with self.transaction() as cases:
                material = cases.material(number)
            if material and (renewed := self.renewed(material)):
                with self.transaction(write=True) as cases:
                    cases.replace_material(number, renewed)
            progress(0)

    def _renew_records(self, progress: Progress) -> None:
        """Store what each search would have to find out: letters in format 1's pictures, and changed terms."""
        start, name = 0, self.reader.name
        while True:
            with self.transaction() as cases:
                due = (one for one in cases.records(start) if one.withheld is None or one.terms.terminology != name)
                records = next_batch(cases, due)
                batch = self.prepared(cases, records, afresh=True)
            if not records:
                return
            found = []
            for record, one in zip(records, batch, strict=True):
                found.append((record.number, self.must_withhold(one), self.terms(record)))
                progress(0)
            with self.transaction(write=True) as cases:
                for number, withheld, terms in found:
                    cases.set_withheld(number, withheld)
                    cases.set_terms(number, terms)
            start = records[-1].number + 1

    def _measure(self, models: Models[M], progress: Progress) -> dict[str, VoteRecord]:
        """The records of a generation that is complete but not live yet."""
        with self.transaction() as cases:
            cases.state = msgspec.structs.replace(cases.state, generation=models.generation, index_config=self.config)
            self._models = models
            try:
                return measure(self.trials(cases, progress), self.shipped_calibrations())
            finally:
                self._models = None  # If the training fails, the next one takes the same number.

    def _next_entries(
        self, models: Models[M], fitting: Fitting[C], start: int, afresh: bool
    ) -> list[tuple[int, Entries]]:
        """The numbers and entries of one batch of cases, from the number `start` on."""
        with self.transaction() as cases:
            records = next_batch(cases, cases.records(start))
            stored = zip(records, self.prepared(cases, records, afresh=afresh), strict=True)
            batch = [replace(one, features={**one.features, **fitting.features.pop(r.number, {})}) for r, one in stored]
        entries = []
        for record, one in zip(records, self.described(batch, fitting.mapper), strict=True):
            entries.append((record.number, self.entries(models, one)))
            fitting.progress(1)
        return entries


AnyIndex = CaseIndex[Any, Any]
