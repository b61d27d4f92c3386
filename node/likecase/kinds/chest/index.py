"""Searching chest CT exams by their images, in a space that their reports have shaped."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from likecase.cases import Exam, Match, Patient, Picture, Result, Vote
from likecase.chest import backbone, showing
from likecase.chest.description import Description
from likecase.chest.space import SHORTLIST, Space, Supervision
from likecase.chest.supervision import training_rows
from likecase.chest.version import COMPARABLE_VERSIONS
from likecase.errors import LikecaseError
from likecase.inference import load_network
from likecase.kinds.chest import measuring, voting
from likecase.kinds.chest.features import for_fitting, is_volume, renewed_material, unpack_description, without_pictures
from likecase.kinds.chest.measuring import ReportedExam
from likecase.kinds.chest.novelty import Novelty, other_form
from likecase.library.generations import Arrays, Entries, Generation
from likecase.library.inverted import ONE_LIST
from likecase.library.records import Neighbour, Record, Terms
from likecase.library.segments import Floats, Numbers, Postings
from likecase.library.transaction import CaseTransaction
from likecase.search import scanning
from likecase.search.calibration import Trial
from likecase.search.fitting import Fitting
from likecase.search.index import CaseIndex
from likecase.search.prepared import PreparedCase, Progress
from likecase.search.ranking import Found, in_order, one_for_each_patient, own_cases
from likecase.search.sampling import by_patient, patient_share
from likecase.text.reading import Reading, affirmed, joined, joined_within
from likecase.text.weighting import TextModel, matrix, term_numbers

UNSUPERVISED = "The library has not learnt from enough reports yet, so this search is unsupervised: by looks alone."
_REPORTED = ""
"""A term that every exam which can vote is posted under, so that its list counts them."""


@dataclass(frozen=True, eq=False)
class ExamModels:
    space: Space
    novelty: Novelty | None
    """A small library has none."""
    coded: bool = False
    """Whether the generation keeps the file "codes", as those of 0.1.0 do not."""


class ExamIndex(CaseIndex[Exam, ExamModels]):
    models_keep_samples = True

    def is_comparable(self, features: str) -> bool:
        return features in COMPARABLE_VERSIONS

    def read_terms(self, case: Exam) -> Terms:
        return Terms(self.reader.name, *affirmed(self.read(case.report), self.read(case.diagnosis)))

    def _ballot(self, record: Record[Exam]) -> tuple[str, ...] | None:
        """What an exam votes for, or None if nobody has said what it shows."""
        known = self.terms(record)
        terms = known.findings + known.diagnoses
        return terms if record.case.report or terms else None

    def fit_image_models(self, fitting: Fitting[Exam]) -> dict[str, Arrays]:
        cases, appearances = fitting.cases, []

        def with_pixels() -> Iterator[Record[Exam]]:
            return (record for record in cases.records() if record.source)

        rows = set(training_rows(self._ballot(record) is not None for record in with_pixels()))
        numbers = [record.number for row, record in enumerate(with_pixels()) if row in rows]

        def descriptions() -> Iterator[Description]:
            for record in map(cases.record, numbers):
                fitting.progress(0)
                described = for_fitting(cases.material(record.number), self.settings.chest.method)
                if patient_share(record.case.patient.id) * len(numbers) < measuring.MOST_EXAMS:
                    appearances.append(described.features)
                yield described

        every = descriptions()
        models: dict[str, Arrays] = {"space": self._fit_space(cases, numbers, every, fitting.text).arrays()}
        deque(every, 0)  # A space may stop reading once it has its sample.
        if len(appearances) >= voting.MIN_REPORTED_EXAMS:
            models["novelty"] = vars(Novelty.fit(np.array(appearances)))
        return models | {"coded": {}}

    def _fit_space(
        self, cases: CaseTransaction[Exam], numbers: Sequence[int], descriptions: Iterable[Description], text: TextModel
    ) -> Space:
        chosen, findings, classes, groups, reports = self.settings.chest, [], [], [], None
        for record in map(cases.record, numbers):
            findings.append(self._ballot(record))
            classes.append(record.case.diagnosis.casefold() or "; ".join(sorted(self.terms(record).diagnoses)))
            groups.append(record.case.patient.id)
        if chosen.method == "sammon":
            reports = matrix(map(text.vector, self._readings([cases.record(number).case for number in numbers])))
        return Space.fit(descriptions, Supervision(findings, reports, classes, groups), chosen.method, chosen.summary)

    def trials(self, cases: CaseTransaction[Exam], progress: Progress) -> Mapping[str, Sequence[Trial]]:
        number_of: dict[ReportedExam, int] = {}

        def reported(record: Record[Exam]) -> ReportedExam:
            described = for_fitting(cases.material(record.number), self.settings.chest.method)
            exam = ReportedExam(record.case.patient.id, described, self._ballot(record) or ())
            number_of[exam] = record.number
            progress(0)
            return exam

        def fit(exams: Sequence[ReportedExam]) -> Space:
            descriptions = [exam.description for exam in exams]
            return self._fit_space(cases, [number_of[exam] for exam in exams], descriptions, self.models(cases).text)

        records = (record for record in cases.records() if record.source and self._ballot(record) is not None)
        count = cases.state.count("with_both")
        patients = [list(map(reported, hers)) for hers in by_patient(records, count, measuring.MOST_EXAMS)]
        if len(patients) < measuring.MIN_PATIENTS:
            return {}
        return measuring.exam_trials(patients, fit, self._unseen, progress)

    @cached_property
    def _unseen(self) -> set[str]:
        return voting.unseen_terms(self.reader.terminology)

    def _readings(self, exams: Sequence[Exam]) -> list[Reading]:
        readings = [self.reader.read(exam.report) for exam in exams]
        if not self.settings.text.join_patient_reports:
            return readings
        return [whole or joined([]) for whole in joined_within([exam.patient for exam in exams], readings)]

    def load_image_models(self, arrays: Mapping[str, Arrays], config: Mapping[str, str]) -> ExamModels:
        if "space" not in arrays:
            return ExamModels(Space.fit([], Supervision([], None, [], []), "findings", "mean"), None)
        space = Space.from_arrays(arrays["space"])
        novelty = Novelty(**arrays["novelty"]) if "novelty" in arrays else None
        return ExamModels(space, novelty, "coded" in arrays and space.bounded)

    def image_entries(self, models: ExamModels, prepared: PreparedCase[Exam]) -> Entries:
        terms = self._ballot(Record(prepared.case))
        vector = models.space.case_vector(without_pictures(prepared.material), terms)
        entries = {"vectors": Postings(ONE_LIST, vector)}
        if models.coded:
            entries["codes"] = scanning.postings(vector)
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
            models, findings = self.image_models(cases), Generation(cases).inverted("findings")
            own = (self._ballot(record) for record in own_cases(cases, asker) if record.source)
            left_out = Counter(term for terms in own if terms is not None for term in (_REPORTED, *terms))

            def in_library(term: str) -> int:
                return int(findings.look_up(term_numbers([term])).lengths()[0]) - left_out[term]

            reported = in_library(_REPORTED)
            neighbours = self._neighbours(cases, query, asker, k, reported >= voting.MIN_REPORTED_EXAMS)
            voters = [neighbour.record for neighbour in neighbours[: voting.EXAM_VOTERS]]
            vote = voting.vote_on_exam([self._ballot(voter) or () for voter in voters], reported, in_library)
            if vote.voters and (doubt := _doubt(query, [cases.material(voter.number) for voter in voters], models)):
                vote = Vote(abstention=doubt)
            vote = voting.earned(vote, self.vote_records(cases), self._unseen)

            listed = neighbours[:k]
            shown = self._pictures(cases, query, listed) if pictures else [(None, None)] * (len(listed) + 1)
            matches = tuple(
                replace(self.match(neighbour, picture), picture_mm=width)
                for neighbour, (picture, width) in zip(listed, shown[1:], strict=True)
            )
            result = Result(vote=vote, matches=matches, picture=shown[0][0], picture_mm=shown[0][1])
            notes = () if models.space.supervised else (UNSUPERVISED,)
            return Found(result, tuple(n.record.case.id for n in listed), cases.state.generation, notes)

    def _neighbours(
        self, cases: CaseTransaction[Exam], query: Description, asker: Sequence[Patient], k: int, reported_only: bool
    ) -> list[Neighbour[Exam]]:
        """The best exam of each of at least k other patients, ordered to spread over the query's likely findings."""
        models, live, wanted = self.image_models(cases), Generation(cases), max(k, SHORTLIST)
        space, among = models.space, None
        if reported_only:
            reported = live.inverted("findings").look_up(term_numbers([_REPORTED]))
            among = reported.scores(np.ones(1, np.float32), cases.state.next_number) > 0
        vector = space.query_vector(query)
        by_dots = scanning.scan(live, vector, among, coded=models.coded)

        def by_similarity(count: int) -> tuple[Numbers, Floats]:
            numbers, dots = by_dots(count)
            return numbers, space.similarity(dots)

        best = list(islice(one_for_each_patient(in_order(cases, by_similarity, 3 * wanted), asker), wanted))
        ballots = [self._ballot(neighbour.record) for neighbour in best[:SHORTLIST]]
        order, scores = space.diversified(vector, np.array([one.score for one in best[:SHORTLIST]]), ballots)
        ordered = [Neighbour(best[at].record, float(scores[place]), place + 1) for place, at in enumerate(order)]
        return ordered + best[SHORTLIST:]

    def warm_up(self) -> None:
        load_network(backbone.WEIGHTS)
        with self.transaction() as cases:
            stored = [cases.material(record.number) for record in islice(cases.records(), 20) if record.source][:1]
        for material in stored:
            with suppress(LikecaseError):
                self.search(without_pictures(material))

    def search_like(self, material: bytes, asker: Sequence[Patient]) -> Found:
        return self.search(unpack_description(material), asker, pictures=True)

    def _pictures(
        self, cases: CaseTransaction[Exam], query: Description, listed: Sequence[Neighbour[Exam]]
    ) -> Sequence[tuple[Picture | None, float | None]]:
        """The slices that made the match, with their widths: the query's, and then each neighbour's."""
        space, numbers = self.image_models(cases).space, [neighbour.record.number for neighbour in listed]
        others = [unpack_description(cases.material(number)) for number in numbers]
        found = list(Generation(cases).inverted("vectors").rows(numbers).values())
        chosen, best = showing.matching_pictures(query, others, space.query_vector, found)
        places = zip([query, *others], [chosen, *best], strict=True)
        return [(exam.picture(place), exam.picture_mm(place)) for exam, place in places]

    def picture(self, material: bytes) -> Picture:
        described = unpack_description(material)
        return described.picture(showing.most_opaque(described))

    def picture_mm(self, material: bytes) -> float | None:
        described = without_pictures(material)
        return described.picture_mm(showing.most_opaque(described))

    def further_pictures(self, material: bytes) -> Sequence[Picture]:
        described = unpack_description(material)
        return [described.picture(place) for place in range(len(described.picture_opacities))]

    def renewed(self, material: bytes) -> bytes | None:
        return renewed_material(material)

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


def _doubt(query: Description, voters: Sequence[bytes], models: ExamModels) -> str:
    """Why a query is too unlike the library for a vote, or nothing. `voters` holds the voters' materials."""
    if form := other_form(len(query.picture_opacities) > 1, list(map(is_volume, voters))):
        return form
    novel = models.novelty and models.novelty.is_novel(query.features)
    return "these lungs look unlike any in the library" if novel else ""
