"""The image chain of Ramos et al.: the lungs' volumes of interest (VOIs), each with 128 texture features."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from likecase.chest.lungs import Grey, Mask

SIDE = 128
VOI_SIDE = 16
MAX_VOIS = 160
LEVELS = 16
FEATURES = 128
DIRECTIONS = [step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)]


def voi_features(grey: Grey, lungs: Mask) -> NDArray[np.float16]:
    """A row a VOI: 16 histogram bins, 8 first-order statistics, and 8 of Haralick's in each of 13 directions.

    A single slice is its own neighbour above and below.
    """
    z, y, x = np.nonzero(lungs)
    across = SIDE // VOI_SIDE
    block = (z // VOI_SIDE * across + y // VOI_SIDE) * across + x // VOI_SIDE
    sizes = np.bincount(block)
    fullest = np.argsort(-sizes, kind="stable")[:MAX_VOIS]
    fullest = fullest[sizes[fullest] >= sizes.max() / 4]
    number = np.full(len(sizes), -1)
    number[fullest] = np.arange(len(fullest))
    kept = number[block] >= 0
    voi = number[block[kept]]

    padded = np.pad(grey, 1, mode="edge")
    voxels = np.ravel_multi_index((z[kept] + 1, y[kept] + 1, x[kept] + 1), padded.shape)
    levels = padded.ravel() // (256 // LEVELS)
    histograms = _shares(voi * 256 + padded.ravel()[voxels], len(fullest), 256)
    columns = [histograms.reshape(len(fullest), LEVELS, -1).sum(axis=2), _first_order(histograms)]
    first = (voi * LEVELS + levels[voxels]) * LEVELS
    for step in DIRECTIONS:
        columns.append(
            _haralick(_shares(first + levels[voxels + np.dot(step, padded.strides)], len(fullest), LEVELS**2))
        )
    return np.hstack(columns).astype(np.float16)


def _shares(codes: NDArray, vois: int, bins: int) -> NDArray:
    counts = np.bincount(codes, minlength=vois * bins).reshape(vois, bins)
    return counts / counts.sum(axis=1, keepdims=True)


def _entropy(p: NDArray) -> NDArray:
    return -(p * np.log2(p + 1e-12)).sum(axis=1)


def _first_order(p: NDArray) -> NDArray:
    grey = np.linspace(0, 1, 256)
    mean = p @ grey
    centred = grey - mean[:, None]
    deviation = np.sqrt((p * centred**2).sum(axis=1) + 1e-4)
    skewness, kurtosis = ((p * (centred / deviation[:, None]) ** power).sum(axis=1) for power in (3, 4))
    quantiles = [grey[(p.cumsum(axis=1) >= share).argmax(axis=1)] for share in (0.1, 0.5, 0.9)]
    return np.column_stack([mean, deviation, skewness, np.log1p(kurtosis), _entropy(p), *quantiles])


def _haralick(p: NDArray) -> NDArray:
    i, j = np.divmod(np.arange(LEVELS**2), LEVELS)
    di, dj = i - (p @ i)[:, None], j - (p @ j)[:, None]
    variance = (p * (di**2 + dj**2)).sum(axis=1) / 2
    correlation = (p * di * dj).sum(axis=1) / (variance + 1e-3)
    contrast, dissimilarity, homogeneity = p @ (i - j) ** 2, p @ abs(i - j), p @ (1 / (1 + (i - j) ** 2))
    energy = (p**2).sum(axis=1)
    return np.column_stack([energy, _entropy(p), contrast, dissimilarity, homogeneity, correlation, variance, p.max(1)])
