"""The space of Ramos et al.: VOI summaries, Sammon mapping of report distances, and placement by neighbours."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from likecase.chest.description import Description
from likecase.chest.ridge import squared_distances
from likecase.chest.supervision import MIN_REPORTS, Supervision, sample
from likecase.chest.texture import FEATURES

BINS = 10
WORDS = 100
DIMENSIONS = 10
NEIGHBOURS = 10
MAX_DIMENSIONS = 254
LANDMARKS = 2000
"""The most exams that are mapped. Every other one is placed by its images, as a query is."""
SAMPLED_VOIS = 30_000
EMPTY = np.zeros((0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class PaperModel:
    """Ranks by Euclidean distance: between positions U if supervised, or else between summaries."""

    summary: NDArray
    centre: NDArray
    scale: NDArray
    codebook: NDArray
    axes: NDArray
    """HIST's principal axes, which shorten its 1,280 bins."""
    images: NDArray
    """The landmarks' summaries, V."""
    positions: NDArray
    """The landmarks in the manifold, U."""

    @classmethod
    def fit(cls, descriptions: Iterable[Description], supervision: Supervision, method: str, summary: str) -> Self:
        labelled = _labelled(supervision, method)
        rows = sample(labelled or range(len(supervision.findings)), LANDMARKS)
        wanted = set(rows)
        exams = [description.vois for row, description in enumerate(descriptions) if row in wanted]
        vois = np.concatenate(exams)
        vois = vois[sample(range(len(vois)), SAMPLED_VOIS)].astype(np.float32)
        centre, scale = vois.mean(axis=0), vois.std(axis=0) + 1e-3
        codebook = _codebook((vois - centre) / scale) if summary == "unsup" else EMPTY
        model = cls(np.array(summary), centre, scale, codebook, EMPTY, EMPTY, EMPTY)
        images = np.array([model.summarise(exam) for exam in exams], np.float32)
        if labelled:
            return replace(model, images=images, positions=sammon(_distances(supervision, method, rows)))
        if images.shape[1] > MAX_DIMENSIONS:
            return replace(model, axes=np.linalg.svd(images, full_matrices=False)[2][:MAX_DIMENSIONS])
        return model

    @property
    def supervised(self) -> bool:
        return bool(self.positions.size)

    def summarise(self, vois: NDArray) -> NDArray:
        """MEAN, HIST or UNSUP, scaled so that two exams lie about 1 apart."""
        standard = (vois - self.centre) / self.scale
        if self.summary == "mean":
            return standard.mean(axis=0) / np.sqrt(FEATURES)
        if self.summary == "hist":
            bins = np.clip((standard + 2.5) * BINS / 5, 0, BINS - 1).astype(int) + np.arange(FEATURES) * BINS
            return np.bincount(bins.ravel(), minlength=FEATURES * BINS) / len(vois) / 5
        words = squared_distances(standard, self.codebook).argmin(axis=1)
        return np.bincount(words, minlength=len(self.codebook)) / len(vois) * 3

    def point(self, description: Description) -> NDArray:
        x = self.summarise(description.vois).astype(np.float32)
        if self.supervised:
            return place(x, self.images, self.positions)
        return self.axes @ x if self.axes.size else x

    # The two extra entries make a dot product minus half the squared distance.

    def case_vector(self, description: Description, findings: tuple[str, ...] | None) -> NDArray:
        u = self.point(description)
        return np.append(u, [-u @ u / 2, 1])

    def query_vector(self, description: Description) -> NDArray:
        y = self.point(description)
        return np.append(y, [1, -y @ y / 2])

    def similarity(self, dots: NDArray) -> NDArray:
        return np.exp(dots)


def _labelled(supervision: Supervision, method: str) -> list[int]:
    """The exams that can supervise this method, or none if they are too few."""
    rows = []
    if method == "classes" and len(set(supervision.classes) - {""}) > 1:
        rows = [row for row, name in enumerate(supervision.classes) if name]
    elif method == "sammon" and supervision.reports is not None:
        rows = np.flatnonzero(abs(supervision.reports).sum(axis=1)).tolist()
    return rows if len(rows) >= MIN_REPORTS else []


def _distances(supervision: Supervision, method: str, rows: list[int]) -> NDArray:
    """The distances D. The paper prints 1 within a class and 0 between classes, which must be a slip."""
    if method == "sammon" and supervision.reports is not None:
        reports = supervision.reports[rows]
        return np.maximum(1 - (reports @ reports.T).toarray(), 0)
    classes = np.array([supervision.classes[row] for row in rows])
    return (classes[:, None] != classes).astype(float)


def _codebook(vois: NDArray) -> NDArray:
    from sklearn.cluster import MiniBatchKMeans

    return MiniBatchKMeans(min(WORDS, len(vois)), n_init=1, random_state=0).fit(vois).cluster_centers_


def sammon(distances: NDArray) -> NDArray:
    """Points U whose distances are like D (eq. 1), by descent on Sammon's stress (eq. 3 and 4).

    Equation 3 is printed without the square of Sammon's own stress, which is used here.
    """
    from scipy.optimize import minimize

    count = len(distances)
    # Exams of one class, or with one report, are at distance 0, which equation 3 would divide by.
    weights = (1 - np.eye(count)) / np.maximum(distances, 0.05) / max(distances.sum(), 1e-9)

    def stress(flat: NDArray) -> tuple[float, NDArray]:
        points = flat.reshape(count, DIMENSIONS)
        apart = np.sqrt(squared_distances(points, points) + 1e-9)
        error = apart - distances
        pull = weights * error
        value = float(np.vdot(pull, error))
        pull /= apart
        return value * count, 4 * count * (pull.sum(axis=1)[:, None] * points - pull @ points).ravel()

    start = np.random.default_rng(0).normal(0, 0.1, count * DIMENSIONS)
    return minimize(stress, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x.reshape(count, DIMENSIONS)


def place(x: NDArray, images: NDArray, positions: NDArray) -> NDArray:
    """The mapping L (eq. 2): the weights that rebuild x from its neighbours (eq. 5), on their positions (eq. 6)."""
    distances = np.linalg.norm(images - x, axis=1)
    nearest = np.argsort(distances, kind="stable")[:NEIGHBOURS]
    if distances[nearest[0]] < 1e-5:  # A landmark rebuilds itself.
        return positions[nearest[0]]
    offsets = images[nearest] - x
    gram = offsets @ offsets.T
    weights = np.linalg.solve(gram + 1e-3 * np.trace(gram) * np.eye(len(gram)), np.ones(len(gram)))
    return weights @ positions[nearest] / weights.sum()
