"""Recognises the masses that the shipped networks were trained on. A vote's record on their patients flatters it."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from likecase.mammo.networks import WEIGHTS, Floats

SIGNATURES = "signatures.npy"
COMPONENTS = 48
SAME_MASS = 0.87
"""The cosine from which two signatures show one mass. It holds through another resolution or contrast."""
_ROWS_AT_ONCE = 4096


def signatures(vectors: Floats) -> Floats:
    """The part of each encoding's `vector` that tells one region from another: the encoder's principal components."""
    return _unit(vectors[:, -COMPONENTS:])


def seen_in_training(vectors: Floats) -> NDArray[np.bool_]:
    """For each row, an encoding's `vector`, whether it shows a mass that the networks were trained on.

    Every training patient had a mass, so a patient was seen if any of her masses was. The pixels decide, not an ID.
    """
    mean, whitening, known = _training_masses()
    seen = np.zeros(len(vectors), bool)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        seen[rows] = (_unit((signatures(vectors[rows]) - mean) @ whitening) @ known.T).max(axis=1) > SAME_MASS
    return seen


@cache
def _training_masses() -> tuple[Floats, Floats, Floats]:
    """The signatures' mean, the matrix that whitens them, and the whitened signatures."""
    stored = np.load(WEIGHTS / SIGNATURES).astype(np.float32)
    mean = stored.mean(axis=0)
    values, axes = np.linalg.eigh(np.cov(stored.T))
    whitening = (axes / np.sqrt(values.clip(1e-6))).astype(np.float32)
    return mean, whitening, _unit((stored - mean) @ whitening)


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9), np.float32)
