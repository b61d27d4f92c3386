"""Searching chest CT exams by their images, in a space that their reports have shaped."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from likecase.cases import Exam, Match, Patient, Picture, Result
from likecase.chest import description
from likecase.chest.description import Description
from likecase.chest.space import SHORTLIST, Space, Supervision
from likecase.chest.version import COMPARABLE_VERSIONS
from likecase.kinds.chest import voting
from likecase.kinds.chest.features import unpack_description
from likecase.library.generations import Arrays, Entries, Generation
from likecase.library.inverted import ONE_LIST
from likecase.library.records import Neighbour, Record, Terms
from likecase.library.segments import Postings
from likecase.search.fitting import Fitting
from likecase.search.index import CaseIndex
from likecase.search.prepared import PreparedCase
from likecase.search.ranking import Found, best_first, one_for_each_patient, own_cases
from likecase.text.reading import Reading, affirmed, joined, joined_within
from likecase.text.weighting import matrix, term_numbers

UNSUPERVISED = "The library has not learnt from enough reports yet, so this search is unsupervised: by looks alone."
_REPORTED = ""
"""A term that every exam which can vote is posted under, so that its list counts them."""


class ExamIndex(CaseIndex[Exam, Space]):
    models_keep_samples = True

    def read_terms(self, case: Exam) -> Terms:
        return Terms(self.reader.name, *affirmed(self.read(case.report), self.read(case.diagnosis)))

    def is_comparable(self, features: str) -> bool:
        return features in COMPARABLE_VERSIONS

    def _ballot(self, record: Record[Exam]) -> tuple[str, ...] | None:
        """What an exam votes for, or None if nobody has said what it shows."""
        known = self.terms(record)
        terms = known.findings + known.diagnoses
        return terms if record.case.report or terms else None

    def fit_image_models(self, fitting: Fitting[Exam]) -> dict[str, Arrays]:
        cases, text = fitting.cases, fitting.text
        records = [record for record in cases.records() if record.source]
        exams = [record.case for record in records]
        chosen = self.settings.chest
        supervision = Supervision(
            findings=[self._ballot(record) for record in records],
            reports=matrix([text.vector(r) for r in self._readings(exams)]) if chosen.method == "sammon" else None,
            classes=[r.case.diagnosis.casefold() or "; ".join(sorted(self.terms(r).diagnoses)) for r in records],
            groups=[exam.patient.id for exam in exams],
        )

        def descriptions() -> Iterator[Description]:
            for record in records:
                fitting.progress(0)
                yield unpack_description(cases.material(record.number))

        return {"space": Space.fit(descriptions(), supervision, chosen.method, chosen.summary).arrays()}

    def _readings(self, exams: Sequence[Exam]) -> list[Reading]:
        readings = [self.reader.read(exam.report) for exam in exams]
        if not self.settings.text.join_patient_reports:
            return readings
        return [whole or joined([]) for whole in joined_within([exam.patient for exam in exams], readings)]

    def load_image_models(self, arrays: Mapping[str, Arrays], config: Mapping[str, str]) -> Space:
        if "space" in arrays:
            return Space.from_arrays(arrays["space"])
        return Space.fit([], Supervision([], None, [], []), "findings", "mean")

    def image_entries(self, models: Space, prepared: PreparedCase[Exam]) -> Entries:
        terms = self._ballot(Record(prepared.case))
        entries = {"vectors": Postings(ONE_LIST, models.case_vector(unpack_description(prepared.material), terms))}
        if terms is not None:
            numbers = np.unique(term_numbers((_REPORTED, *terms)))
            entries["findings"] = Postings(numbers, np.ones(len(numbers), np.float32))
        return entries

    def search(
        self, query: Description, asker: Sequence[Patient] = (), *, k: int = voting.EXAM_VOTERS, pictures: bool = False
    ) -> Found:
        """The k most similar exams of patients other than `asker`, and their vote on findings and diagnoses.

        Once the library can vote, exams without a report are passed over, so that the list is the list of voters.
        """
        with self.transaction() as cases:
            space, live = self.image_models(cases), Generation(cases)
            own = (self._ballot(record) for record in own_cases(cases, asker) if record.source)
            left_out = Counter(term for terms in own if terms is not None for term in (_REPORTED, *terms))

            def in_library(term: str) -> int:
                return int(live.inverted("findings").look_up(term_numbers([term])).lengths()[0]) - left_out[term]

            reported = in_library(_REPORTED)
            vector = space.query_vector(query)
            numbers, dots = live.inverted("vectors").look_up(ONE_LIST).dot_products(vector)
            ranked = ((r, float(space.similarity(np.array([dot]))[0])) for r, dot in best_first(cases, numbers, dots))
            if reported >= voting.MIN_REPORTED_EXAMS:
                ranked = (pair for pair in ranked if self._ballot(pair[0]) is not None)
            neighbours = list(islice(one_for_each_patient(ranked, asker), max(k, SHORTLIST)))
            neighbours[:SHORTLIST] = self._diversified(space, vector, neighbours[:SHORTLIST])
            ballots = [self._ballot(neighbour.record) or () for neighbour in neighbours[: voting.EXAM_VOTERS]]
            vote = voting.vote_on_exam(ballots, reported, in_library)

            listed = neighbours[:k]
            shown: list[Picture | None] = [None] * (len(listed) + 1)
            if pictures:
                others = [unpack_description(cases.material(neighbour.record.number)) for neighbour in listed]
                chosen, best = description.best_pictures(query, others)
                shown = [exam.pictures[at] for exam, at in zip([query, *others], [chosen, *best], strict=True)]
            result = Result(vote=vote, matches=tuple(map(self.match, listed, shown[1:])), picture=shown[0])
            notes = () if space.supervised else (UNSUPERVISED,)
            return Found(result, tuple(n.record.case.id for n in listed), cases.state.generation, notes)

    def _diversified(self, space: Space, query: NDArray, shortlist: Sequence[Neighbour[Exam]]) -> list[Neighbour[Exam]]:
        ballots = [self._ballot(neighbour.record) for neighbour in shortlist]
        order, scores = space.diversified(query, np.array([neighbour.score for neighbour in shortlist]), ballots)
        return [Neighbour(shortlist[at].record, float(scores[place]), place + 1) for place, at in enumerate(order)]

    def search_like(self, material: bytes, asker: Sequence[Patient]) -> Found:
        return self.search(unpack_description(material), asker, pictures=True)

    def picture(self, material: bytes) -> Picture:
        described = unpack_description(material)
        return described.pictures[described.picture_opacities.argmax()]

    def further_pictures(self, material: bytes) -> Sequence[Picture]:
        return list(unpack_description(material).pictures)

    def match(self, neighbour: Neighbour[Exam], picture: Picture | None = None) -> Match:
        known = self.terms(neighbour.record)
        return Match(
            reference=neighbour.record.reference,
            rank=neighbour.rank,
            score=neighbour.score,
            findings=known.findings,
            diagnoses=known.diagnoses,
            reported=self._ballot(neighbour.record) is not None,
            picture=self.shown(neighbour.record, picture),
        )
