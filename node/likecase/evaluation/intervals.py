"""Confidence intervals by bootstrap over patients, since one patient's cases are not independent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Interval:
    """A figure with its 95% interval. NaN where the cases cannot give one."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f}-{self.high:.3f})" if np.isfinite(self.value) else "n/a"


def bootstrap(measure: Callable[[Rows], float], patients: Sequence[str], draws: int = 1000) -> Interval:
    """The percentile interval of `measure`, which gets row numbers, with repeats. `patients` has one entry a row.

    A measure returns NaN for a draw that it cannot score, such as one without a mass. Draws are seeded.
    """
    if not len(patients):
        return Interval(np.nan, np.nan, np.nan)
    names, owner = np.unique(patients, return_inverse=True)
    rows, rng = np.arange(len(owner)), np.random.default_rng(0)
    values = np.empty(draws)
    for draw in range(draws):
        times = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
        values[draw] = measure(rows.repeat(times[owner]))
    scored = values[np.isfinite(values)]
    low, high = np.percentile(scored, [2.5, 97.5]) if scored.size else (np.nan, np.nan)
    return Interval(float(measure(rows)), float(low), float(high))
