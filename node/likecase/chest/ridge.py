"""Kernel ridge regression from appearance onto findings, through landmarks (Nyström) so that memory stays bounded."""

import numpy as np
from numpy.typing import NDArray

from likecase.chest.appearance import BLOCK_SIZES

PENALTIES = (0.25, 0.5, 1, 2, 4, 8, 16)
FOLDS = 5
APPEARANCE_SIZE = sum(BLOCK_SIZES)
EMBEDDING_WEIGHT = 1 / 3
"""The weight of the embedding's kernel, where appearance's is 1."""
_ROWS_AT_ONCE = 2048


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
