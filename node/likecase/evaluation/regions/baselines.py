"""What the node is compared with: chance, and the paper's two baselines. Each scores a query against every region."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from likecase.mammo import sift
from likecase.mammo.patches import Patch, view
from likecase.mammo.tree import VocabularyTree

Similarity = Callable[[Patch], NDArray[np.float32]]

GREY_LEVELS = 16
WORDS = 1000
REGIONS_CLUSTERED = 500


def chance(library: Sequence[Patch]) -> Similarity:
    rng = np.random.default_rng(0)
    return lambda _: rng.random(len(library), np.float32)


def mutual_information(library: Sequence[Patch]) -> Similarity:
    """Template matching by normalised mutual information, on 32 x 32 pictures."""

    def levels(patch: Patch) -> NDArray[np.uint8]:
        return (cv2.equalizeHist(view(patch, 1.5, 32)).ravel() // (256 // GREY_LEVELS)).astype(np.uint8)

    templates = np.stack([levels(patch) for patch in library])
    return lambda patch: _nmi(levels(patch), templates)


@njit(cache=True)
def _nmi(query: NDArray[np.uint8], templates: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(H(X) + H(Y)) / H(X, Y) - 1, which runs from 0 to 1."""
    shares = np.arange(len(query) + 1) / len(query)
    entropy = -shares * np.log(np.maximum(shares, 1e-12))
    scores = np.empty(len(templates), np.float32)
    joint = np.empty((GREY_LEVELS, GREY_LEVELS), np.uint32)
    for number in range(len(templates)):
        joint[:] = 0
        for pixel in range(len(query)):
            joint[query[pixel], templates[number, pixel]] += 1
        apart = together = 0.0
        for level in range(GREY_LEVELS):
            row = column = 0
            for other in range(GREY_LEVELS):
                row += joint[level, other]
                column += joint[other, level]
                together += entropy[joint[level, other]]
            apart += entropy[row] + entropy[column]
        scores[number] = apart / together - 1 if together > 0 else 0
    return scores


def bag_of_words(library: Sequence[Patch]) -> Similarity:
    """Histograms of 1,000 flat words under chi-squared, on the same dense SIFT as the tree."""
    regions = [sift.describe(patch, "dense") for patch in library]
    clustered = regions[:: max(1, len(regions) // REGIONS_CLUSTERED)]
    vocabulary = VocabularyTree.fit(clustered, branching=min(WORDS, 8 * len(clustered)), depth=1)

    def histogram(descriptors: NDArray[np.uint8]) -> NDArray[np.float32]:
        counts = np.bincount(vocabulary.paths(descriptors)[:, 0], minlength=WORDS + 1)
        return (counts / len(descriptors)).astype(np.float32)

    by_word = np.column_stack([histogram(descriptors) for descriptors in regions])

    def similarity(patch: Patch) -> NDArray[np.float32]:
        # For histograms that sum to 1, this is 1 - chi-squared / 2, and only the query's words add to it.
        query = histogram(sift.describe(patch, "dense"))
        mine, theirs = query[query > 0, None], by_word[query > 0]
        return np.asarray((2 * mine * theirs / (mine + theirs)).sum(axis=0), np.float32)

    return similarity
