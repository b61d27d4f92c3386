"""How many masses the proposals find, against false marks an image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likecase.cases import Region
from likecase.evaluation.intervals import Interval, bootstrap
from likecase.evaluation.regions.measures import mean
from likecase.mammo.proposals import SCORE_THRESHOLD, Proposal

FALSE_MARKS = (0.125, 0.25, 0.5, 1.0, 2.0, 3.0, 4.0)


@dataclass(frozen=True)
class JudgedImage:
    """One image's proposals, judged. A proposal finds a mass when its centre lies in the mass's box."""

    patient: str
    masses: list[float]
    """The best score on each mass, or minus infinity."""
    false_marks: list[float]

    @classmethod
    def of(cls, regions: Sequence[Region], proposals: Sequence[Proposal]) -> "JudgedImage":
        boxes = [region.box for region in regions if region.label == "mass"]
        return cls(
            regions[0].patient.id,
            [max((p.score for p in proposals if box.holds(p.box.centre)), default=-np.inf) for box in boxes],
            [p.score for p in proposals if not any(box.holds(p.box.centre) for box in boxes)],
        )


@dataclass(frozen=True)
class Froc:
    found: dict[float, Interval]
    """The share of masses found, by false marks an image."""
    found_as_shown: float
    false_marks_as_shown: float
    """Both at the score from which the node shows a region."""


def found_at(images: Sequence[JudgedImage], false_marks: float) -> float:
    scores = sorted((score for image in images for score in image.false_marks), reverse=True)
    allowed = int(false_marks * len(images))
    return _found_above(images, scores[allowed] if allowed < len(scores) else -np.inf)


def _found_above(images: Sequence[JudgedImage], threshold: float) -> float:
    return mean(np.array([score > threshold for image in images for score in image.masses], float))


def froc(images: Sequence[JudgedImage]) -> Froc:
    def interval(false_marks: float) -> Interval:
        patients = [image.patient for image in images]
        return bootstrap(lambda rows: found_at([images[row] for row in rows], false_marks), patients)

    shown = sum(score >= SCORE_THRESHOLD for image in images for score in image.false_marks) / len(images)
    return Froc({rate: interval(rate) for rate in FALSE_MARKS}, _found_above(images, SCORE_THRESHOLD), shown)
