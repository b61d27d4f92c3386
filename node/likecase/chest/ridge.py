"""Kernel ridge regression from appearance onto findings, through landmarks (Nyström) so that memory stays bounded."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from likecase.chest.appearance import BLOCK_SIZES

PENALTIES = (0.25, 0.5, 1, 2, 4, 8, 16)
FOLDS = 5
APPEARANCE_SIZE = sum(BLOCK_SIZES)
EMBEDDING_WEIGHT = 1 / 3
"""The weight of the embedding's kernel, where appearance's is 1."""
_ROWS_AT_ONCE = 256


def squared_distances(a: NDArray, b: NDArray) -> NDArray:
    return np.maximum(np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b) - 2 * a @ b.T, 0)


def kernel(a: NDArray, b: NDArray) -> NDArray:
    """Similarities between rows of standardised features: appearance, and then the embedding.

    Appearance has the mean of one Gaussian kernel for each block, so that no long block rules. An embedding that is
    missing is NaN, and adds nothing.
    """
    blocks = np.cumsum(BLOCK_SIZES)
    *appearance, embedding = zip(np.split(a, blocks, axis=1), np.split(b, blocks, axis=1), strict=True)
    total = np.zeros((len(a), len(b)), np.float32)
    for pair in appearance:
        total += _gaussian(*pair) / len(appearance)
    if embedding[0].size:
        total += EMBEDDING_WEIGHT * np.nan_to_num(_gaussian(*embedding))
    return total


def _gaussian(a: NDArray, b: NDArray) -> NDArray:
    return np.exp(squared_distances(a, b) / (-4 * a.shape[1]))


def fit_ridge(features: Sequence[NDArray], targets: NDArray, patients: NDArray, landmarks: NDArray) -> NDArray:
    """Coefficients C, so that kernel(x, landmarks) @ C predicts the targets.

    The penalty is the one that best predicts patients who were left out. `patients` numbers them from 0.
    """
    basis = _basis(landmarks)
    rank = basis.shape[1]

    def sums(rows: NDArray) -> tuple[NDArray, NDArray]:
        gram, moment = np.zeros((rank, rank), np.float32), np.zeros((rank, targets.shape[1]), np.float32)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            mapped = kernel(np.array([features[row] for row in part]), landmarks) @ basis
            gram += mapped.T @ mapped
            moment += mapped.T @ targets[part].astype(np.float32)
        return gram, moment

    gram, moment = sums(np.arange(len(patients)))
    errors = np.zeros(len(PENALTIES))
    for fold in range(FOLDS):  # Each fold is summed a second time, so that only one is in memory.
        held_gram, held_moment = sums(np.flatnonzero(patients % FOLDS == fold))
        for place, penalty in enumerate(PENALTIES):
            weights = _solve(gram - held_gram, moment - held_moment, penalty)
            # The squared error on the fold, less a constant.
            errors[place] += np.vdot(weights, held_gram @ weights - 2 * held_moment)
    return basis @ _solve(gram, moment, PENALTIES[errors.argmin()])


def _basis(landmarks: NDArray) -> NDArray:
    """The matrix that maps a row's kernel with the landmarks to coordinates in which the penalty is the usual one."""
    from scipy.linalg import eigh  # Only training needs it, and it is slow to import.

    values, vectors = eigh(kernel(landmarks, landmarks).astype(float).T, overwrite_a=True)
    kept = values > 1e-4
    return vectors.astype(np.float32)[:, kept] / np.sqrt(values[kept], dtype=np.float32)


def _solve(gram: NDArray, moment: NDArray, penalty: float) -> NDArray:
    """The ridge's weights. `gram` is overwritten."""
    from scipy.linalg import cho_factor, cho_solve

    np.fill_diagonal(gram, gram.diagonal() + penalty)
    return cho_solve(cho_factor(gram.T, overwrite_a=True), moment)
