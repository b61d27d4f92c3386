"""The default space: exams whose reports affirm what the query's images suggest, and that look like it.

A vector has three parts of unit length or less, so a dot product is the weighted sum of three cosines:
findings, appearance and layout.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from likecase.chest.appearance import BLOCK_SIZES
from likecase.chest.backbone import EMBEDDING_SIZE
from likecase.chest.description import Description
from likecase.chest.field import LAYOUT
from likecase.chest.ridge import APPEARANCE_SIZE, fit_ridge, kernel
from likecase.chest.supervision import MIN_REPORTS, Supervision, sample, training_rows

LENGTH, MAX_TERMS, APPEARANCE_AXES = 256, 64, 48
MIN_PATIENTS = 3
"""A term that fewer patients have cannot be learnt."""
MIN_EXAMS = 4
"""With fewer, the features' scales are unknown and layout alone counts."""
LANDMARKS = 1024
UNSUPERVISED_WEIGHTS = (0, 0.6, 0.4)
DIVERSIFIED_PLACES = 10
NARROW_KERNEL, WIDE_KERNEL = 1.1, 5
"""Widths of the Gaussian kernel on layouts. A thinned series moves by up to 0.5, and two chests lie 2 or more apart."""
REPORT_WEIGHT = 0.75
"""How much of a library exam's findings comes from its report. The rest is predicted from its images."""
PREDICTION_GAIN = 2
"""Ridge regression shrinks towards the library's mix, which would give every query much the same list."""
_NO_FINDING = ("",)
"""A normal report is learnt like a finding, so that normal exams find each other."""
_EMPTY = np.zeros(0, np.float32)


@dataclass(frozen=True)
class Ranking:
    """The settings of the ranking that no library learns. An evaluation varies them."""

    weights: tuple[float, float, float] = (0.54, 0.08, 0.38)
    """Of findings, appearance and layout. Layout's cosine is near 0 except between scans of one chest."""
    rarity_power: float = 0.35
    """How much more it is worth to share a rare finding than a common one."""
    redundancy: float = 0.15
    """A finding that n listed exams affirm already counts 1 / (1 + n * redundancy) for the next place."""


@dataclass(frozen=True, eq=False)
class FindingsModel:
    """What a library has learnt: the scales of its features, and a regression from them onto its findings."""

    frequencies: NDArray
    """Random Fourier features of a layout, whose dot product approximates a Gaussian kernel."""
    centre: NDArray
    scale: NDArray
    axes: NDArray
    terms: NDArray
    shares: NDArray
    """Each term's share of the reported exams."""
    landmarks: NDArray
    coefficients: NDArray
    ranking: Ranking = field(default=Ranking(), kw_only=True)

    @classmethod
    def fit(cls, descriptions: Iterable[Description], supervision: Supervision) -> Self:
        rows = training_rows(exam is not None for exam in supervision.findings)
        features = np.empty((len(rows), APPEARANCE_SIZE + EMBEDDING_SIZE), np.float32)
        places = {row: place for place, row in enumerate(rows)}
        for row, description in enumerate(descriptions):
            if row in places:
                features[places[row]] = _features(description)
        if len(rows) < MIN_EXAMS:
            return cls(_frequencies(LENGTH, WIDE_KERNEL), *[_EMPTY] * 7)
        if np.isfinite(features[:, -1]).sum() < MIN_EXAMS:
            features = features[:, :APPEARANCE_SIZE]
        model = cls(_frequencies(LENGTH - APPEARANCE_AXES, NARROW_KERNEL), *[_EMPTY] * 7)
        # A column or a row at a time, since a copy of all the features is large.
        centre, scale = (np.apply_along_axis(statistic, 0, features) for statistic in (np.nanmean, np.nanstd))
        model = replace(model, centre=centre, scale=scale + 1e-3)
        for values in features:
            values[:] = model.standardised(values)
        model = replace(model, axes=_appearance_axes(features[:, :APPEARANCE_SIZE]))

        reported = [place for place, row in enumerate(rows) if supervision.findings[row] is not None]
        findings = [supervision.findings[rows[place]] or _NO_FINDING for place in reported]
        numbers = {group: number for number, group in enumerate(dict.fromkeys(supervision.groups))}
        patients = np.array([numbers[supervision.groups[rows[place]]] for place in reported])
        terms = _learnable(findings, patients)
        if len(reported) < MIN_REPORTS or not terms:
            return model
        shares = np.mean([[term in exam for term in terms] for exam in findings], axis=0)
        model = replace(
            model,
            terms=np.array(terms),
            shares=shares,
            frequencies=_frequencies(LENGTH - APPEARANCE_AXES - len(terms), NARROW_KERNEL),
        )
        landmarks = features[sample(reported, LANDMARKS)]
        targets = np.array([model.present(exam) for exam in findings]) - shares
        spreads = np.sqrt(shares * (1 - shares) + 0.01)  # A rare finding counts as much in choosing the penalty.
        coefficients = fit_ridge([features[place] for place in reported], targets / spreads, patients, landmarks)
        return replace(model, landmarks=landmarks, coefficients=coefficients * spreads.astype(np.float32))

    @property
    def supervised(self) -> bool:
        return bool(self.terms.size)

    def standardised(self, features: NDArray) -> NDArray:
        """Clipped z-scores. A model that was fitted without embeddings drops them."""
        return np.clip((features[..., : len(self.centre)] - self.centre) / self.scale, -3, 3)

    def present(self, findings: tuple[str, ...]) -> NDArray:
        return np.array([term in findings for term in self.terms.tolist()], float)

    def query_vector(self, description: Description) -> NDArray:
        parts = self._parts(description)
        weights = self.ranking.weights if self.supervised else UNSUPERVISED_WEIGHTS
        total = sum(weight for weight, part in zip(weights, parts, strict=True) if part.size)
        return np.concatenate([part * weight / total for weight, part in zip(weights, parts, strict=True)])

    def case_vector(self, description: Description, findings: tuple[str, ...] | None) -> NDArray:
        expected, *looks = self._parts(description)
        if self.supervised and findings is not None:
            expected = REPORT_WEIGHT * self._affirmed(findings) + (1 - REPORT_WEIGHT) * expected
        return np.concatenate([expected, *looks])

    def similarity(self, dots: NDArray) -> NDArray:
        return (1 + dots) / 2

    def diversified(
        self, query: NDArray, scores: NDArray, findings: Sequence[tuple[str, ...] | None]
    ) -> tuple[list[int], NDArray]:
        """Fills the first places one by one, each time discounting the findings that are listed already."""
        affirmed = np.array([np.zeros(len(self.terms)) if f is None else self._affirmed(f) for f in findings])
        # What each affirmed term adds to a score, which is half of what it adds to the dot product.
        worth = REPORT_WEIGHT * affirmed * query[: len(self.terms)] / 2
        listed, remaining = np.zeros(len(self.terms)), np.ones(len(scores), bool)
        discounted = scores.astype(float)
        for _ in range(min(DIVERSIFIED_PLACES, len(scores))):
            best = np.where(remaining, discounted, -np.inf).argmax()
            remaining[best] = False
            listed += affirmed[best] > 0
            discounted[remaining] = (scores - worth @ (1 - 1 / (1 + self.ranking.redundancy * listed)))[remaining]
        order = np.argsort(-discounted, kind="stable")
        return order.tolist(), discounted[order]

    def _affirmed(self, findings: tuple[str, ...]) -> NDArray:
        """A report as a unit vector. A term that most reports affirm, such as a broad one, hardly dilutes the rest."""
        return _unit(self.present(findings or _NO_FINDING) * np.sqrt(1 - self.shares))

    def _parts(self, description: Description) -> tuple[NDArray, NDArray, NDArray]:
        phases = description.layout @ self.frequencies
        layout = _unit(np.append(np.cos(phases), np.sin(phases)))
        if not self.axes.size:
            return _EMPTY, _EMPTY, layout
        features = self.standardised(_features(description))
        appearance = _unit(features[:APPEARANCE_SIZE] @ self.axes)
        return self._expected(features) if self.supervised else _EMPTY, appearance, layout

    def _expected(self, features: NDArray) -> NDArray:
        """Each finding's chance, weighted by its rarity: sharing a rare finding is worth more."""
        chances = self.shares + PREDICTION_GAIN * kernel(features[None], self.landmarks)[0] @ self.coefficients
        return _unit(np.clip(chances, 0, 1) * ((1 - self.shares) / (self.shares + 0.02)) ** self.ranking.rarity_power)


def _features(description: Description) -> NDArray:
    """Appearance, and then the embedding, which is NaN where the exam has none."""
    embedding = description.embedding if description.embedding.size else np.full(EMBEDDING_SIZE, np.nan, np.float32)
    return np.concatenate([description.features, embedding])


def _learnable(findings: Sequence[tuple[str, ...]], patients: NDArray) -> list[str]:
    """The commonest terms that some patients have and some exams lack."""
    exams = Counter(term for exam in findings for term in set(exam))
    pairs = {(term, patient) for exam, patient in zip(findings, patients, strict=True) for term in exam}
    having = Counter(term for term, _ in pairs)
    terms = [term for term in exams if having[term] >= MIN_PATIENTS and exams[term] < len(findings)]
    return sorted(terms, key=lambda term: (-having[term], term))[:MAX_TERMS]


def _appearance_axes(features: NDArray) -> NDArray:
    """Principal axes, half whitened, with long blocks of features damped."""
    damping = np.repeat(BLOCK_SIZES, BLOCK_SIZES) ** -0.25
    values, vectors = np.linalg.eigh(damping[:, None] * (features.T @ features) * damping / len(features))
    axes = damping[:, None] * vectors / (values + 0.01 * values[-1] + 1e-9) ** 0.25
    return axes[:, -APPEARANCE_AXES:].astype(np.float32)


def _frequencies(length: int, width: float) -> NDArray:
    return np.random.default_rng(0).normal(0, 1 / width, (LAYOUT[0] * LAYOUT[1], length // 2)).astype(np.float32)


def _unit(vector: NDArray) -> NDArray:
    return vector / (np.linalg.norm(vector) + 1e-9)
