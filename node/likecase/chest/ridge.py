"""Kernel ridge regression from appearance onto findings, through landmarks (Nyström) so that memory stays bounded."""

import numpy as np
from numpy.typing import NDArray

from likecase.chest.appearance import BLOCK_SIZES

PENALTIES = (0.25, 0.5, 1, 2, 4, 8, 16)
FOLDS = 5
_ROWS_AT_ONCE = 2048


def squared_distances(a: NDArray, b: NDArray) -> NDArray:
    return np.maximum(np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b) - 2 * a @ b.T, 0)


def kernel(a: NDArray, b: NDArray) -> NDArray:
    """The mean of one Gaussian kernel for each block of standardised features, so that no long block rules."""
    ends = np.cumsum(BLOCK_SIZES)
    blocks = [slice(end - size, end) for end, size in zip(ends, BLOCK_SIZES, strict=True)]
    total = np.zeros((len(a), len(b)), np.float32)
    for block, size in zip(blocks, BLOCK_SIZES, strict=True):
        total += np.exp(squared_distances(a[:, block], b[:, block]) / (-4 * size))
    return total / len(blocks)


def fit_ridge(features: NDArray, targets: NDArray, patients: NDArray, landmarks: NDArray) -> NDArray:
    """Coefficients C, so that kernel(x, landmarks) @ C predicts the targets.

    The penalty is the one that best predicts patients who were left out. `patients` numbers them from 0.
    """
    values, vectors = np.linalg.eigh(kernel(landmarks, landmarks).astype(float))
    basis = vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4])
    rank = basis.shape[1]
    grams, moments = np.zeros((FOLDS, rank, rank)), np.zeros((FOLDS, rank, targets.shape[1]))
    for fold in range(FOLDS):
        rows = np.flatnonzero(patients % FOLDS == fold)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            mapped = kernel(features[part], landmarks) @ basis
            grams[fold] += mapped.T @ mapped
            moments[fold] += mapped.T @ targets[part]
    gram, moment = grams.sum(axis=0), moments.sum(axis=0)

    errors = np.zeros(len(PENALTIES))
    for held_gram, held_moment in zip(grams, moments, strict=True):
        values, vectors = np.linalg.eigh(gram - held_gram)
        turned = vectors.T @ (moment - held_moment)
        for place, penalty in enumerate(PENALTIES):
            weights = vectors @ (turned / (values + penalty)[:, None])
            # The squared error on the fold, less a constant.
            errors[place] += np.vdot(weights, held_gram @ weights - 2 * held_moment)
    return (basis @ np.linalg.solve(gram + PENALTIES[errors.argmin()] * np.eye(rank), moment)).astype(np.float32)
