"""The ways of searching that are compared. Each is fitted on a library, with the node's own models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from likecase.chest.description import Description
from likecase.chest.findings import FindingsModel, Ranking
from likecase.chest.space import SHORTLIST, Space, Supervision
from likecase.evaluation.exams.subjects import EvaluatedExam
from likecase.evaluation.findings import DEPTH
from likecase.text.reading import joined, joined_within
from likecase.text.weighting import TextModel, matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array

PAPER_VARIANTS = tuple(f"text{number}" for number in range(1, 8))
SUMMARIES = ("mean", "hist", "unsup")


@dataclass(frozen=True)
class System:
    """A way of searching: by image with `method`, or by report where `method` is empty."""

    name: str
    method: str = ""
    summary: str = ""
    variant: str = ""
    reads_reports: bool = True
    embedding: bool = True
    ranking: Ranking = field(default_factory=Ranking)


NESTED = System("default, settings chosen by inner folds", "findings")
CANDIDATES = [
    replace(NESTED, embedding=embedding, ranking=Ranking(*settings))
    for embedding in (False, True)
    for settings in product([(0.46, 0.18, 0.36), Ranking.weights], [0.5, Ranking.rarity_power], [0, Ranking.redundancy])
]
"""What the inner folds choose from. The first is release 0.1.0, and the last is the default."""


def paper_system(supervisor: str, summary: str) -> System:
    """A cell of the paper's Table 1. The supervisor is a text variant, "class", or "" for none."""
    if not supervisor:
        return System(f"paper: {summary.upper()}, unsupervised", "unsupervised", summary)
    method, variant = ("classes", "") if supervisor == "class" else ("sammon", supervisor)
    return System(f"paper: {summary.upper()}, Sammon on {supervisor}", method, summary, variant)


def image_systems(whole_table: bool, with_classes: bool) -> list[System]:
    cells = [(supervisor, summary) for supervisor in ("", "text3") for summary in ("hist", "unsup")]
    if whole_table:
        supervisors = ["", *PAPER_VARIANTS, *(["class"] if with_classes else [])]
        cells = [(supervisor, summary) for supervisor in supervisors for summary in SUMMARIES]
    ours = [System("default", "findings"), System("default, with no reports", "findings", reads_reports=False)]
    return ours + [paper_system(*cell) for cell in cells]


def report_systems() -> list[System]:
    return [System("default", variant="findings"), *(System(variant, variant=variant) for variant in PAPER_VARIANTS)]


def first_of_each_patient(ranking: NDArray[np.intp], patients: NDArray, count: int = DEPTH) -> list[int]:
    """The first `count` of a ranking, with one exam a patient, as the node lists them."""
    return ranking[np.sort(np.unique(patients[ranking], return_index=True)[1])[:count]].tolist()


def _descriptions(exams: Sequence[EvaluatedExam], system: System) -> list[Description]:
    described = [exam.description for exam in exams if exam.description]
    return described if system.embedding else [replace(exam, embedding=exam.embedding[:0]) for exam in described]


class Fold:
    """A library, and queries from other patients. No model sees a query while it is fitted."""

    def __init__(self, library: Sequence[EvaluatedExam], queries: Sequence[EvaluatedExam], join_reports: bool) -> None:
        self.library, self.queries = library, queries
        exams = [*library, *queries]
        readings = [exam.reading for exam in exams]
        self._readings = joined_within([exam.patient for exam in exams], readings) if join_reports else readings
        self._matrices: dict[str, csr_array] = {}
        self._spaces: dict[System, Space] = {}
        self._patients = np.unique([exam.patient for exam in library], return_inverse=True)[1]

    def rankings(self, system: System) -> Iterator[tuple[NDArray[np.intp], list[int]]]:
        """For each query, all the library's exams from the most similar, and the ten that the node would list."""
        count = len(self.library)
        if not system.method:
            reports = self._reports(system.variant)
            cases = reports[:count]
            for place in range(len(self.queries)):
                ranking = np.argsort(-(cases @ reports[[count + place]].toarray()[0]), kind="stable")
                yield ranking, first_of_each_patient(ranking, self._patients)
            return
        images = _descriptions(self.library, system)
        terms = [exam.terms if system.reads_reports else None for exam in self.library]
        space = self._space(system, images, terms)
        vectors = np.array(list(map(space.case_vector, images, terms)))
        for query in map(space.query_vector, _descriptions(self.queries, system)):
            dots = vectors @ query
            ranking = np.argsort(-dots, kind="stable")
            shortlist = first_of_each_patient(ranking, self._patients, SHORTLIST)
            order, _ = space.diversified(query, space.similarity(dots[shortlist]), [terms[row] for row in shortlist])
            yield ranking, [shortlist[place] for place in order[:DEPTH]]

    def _space(self, system: System, images: list[Description], terms: list[tuple[str, ...] | None]) -> Space:
        """The system's space, fitted once for all the settings of its ranking."""
        key = replace(system, name="", ranking=Ranking())
        if key not in self._spaces:
            supervision = Supervision(
                findings=terms,
                reports=self._reports(system.variant)[: len(images)] if system.variant else None,
                classes=[exam.class_name for exam in self.library],
                groups=[exam.patient for exam in self.library],
            )
            self._spaces[key] = Space.fit(images, supervision, system.method, system.summary)
        model = self._spaces[key].model
        return Space(replace(model, ranking=system.ranking) if isinstance(model, FindingsModel) else model)

    def _reports(self, variant: str) -> "csr_array":
        """A row for each exam of the library, and then for each query."""
        if variant not in self._matrices:
            model = TextModel.fit(filter(None, self._readings[: len(self.library)]), variant)
            self._matrices[variant] = matrix(model.vector(reading or joined([])) for reading in self._readings)
        return self._matrices[variant]
