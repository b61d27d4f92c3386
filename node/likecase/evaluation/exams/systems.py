"""The ways of searching that are compared. Each is fitted on a library, with the node's own models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from likecase.chest.space import Space, Supervision
from likecase.evaluation.exams.subjects import EvaluatedExam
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


class Fold:
    """A library, and queries from other patients. No model sees a query while it is fitted."""

    def __init__(self, library: Sequence[EvaluatedExam], queries: Sequence[EvaluatedExam], join_reports: bool) -> None:
        self.library, self.queries = library, queries
        exams = [*library, *queries]
        readings = [exam.reading for exam in exams]
        self._readings = joined_within([exam.patient for exam in exams], readings) if join_reports else readings
        self._matrices: dict[str, csr_array] = {}

    def similarities(self, system: System) -> Iterator[NDArray]:
        """For each query, a score for each exam of the library."""
        count = len(self.library)
        if not system.method:
            reports = self._reports(system.variant)
            cases = reports[:count]
            return (cases @ reports[[count + place]].toarray()[0] for place in range(len(self.queries)))
        supervision = Supervision(
            findings=[exam.terms if system.reads_reports else None for exam in self.library],
            reports=self._reports(system.variant)[:count] if system.variant else None,
            classes=[exam.class_name for exam in self.library],
            groups=[exam.patient for exam in self.library],
        )
        images = [exam.description for exam in self.library if exam.description]
        space = Space.fit(images, supervision, system.method, system.summary)
        vectors = np.array(list(map(space.case_vector, images, supervision.findings)))
        return (vectors @ space.query_vector(exam.description) for exam in self.queries if exam.description)

    def _reports(self, variant: str) -> "csr_array":
        """A row for each exam of the library, and then for each query."""
        if variant not in self._matrices:
            model = TextModel.fit(filter(None, self._readings[: len(self.library)]), variant)
            self._matrices[variant] = matrix(model.vector(reading or joined([])) for reading in self._readings)
        return self._matrices[variant]
