"""The vocabulary tree of Jiang, Zhang, Li and Metaxas, IEEE Trans. Biomed. Eng. 62(2), 2015.

Eq. 1, 2 and 4 reduce to a sparse dot product. Give a region with m paths the vector
a(v) = (sum of w_P over its paths through node v) / m. Then s(q, d) = sum over v of idf(v) a_q(v) a_d(v).
"""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from likecase.mammo.kmeans import Descriptors, kmeans, nearest_centre

Nodes = NDArray[np.uint32]
Floats = NDArray[np.float32]


def idf(regions: int, regions_through_node: NDArray[np.int64]) -> NDArray[np.float32]:
    """Each node's weight (eq. 3). A node that no region passes through gets the weight of the rarest."""
    return np.log(max(regions, 1) / np.maximum(regions_through_node, 1)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Words:
    """A region's visual words: the nodes and leaves that its descriptors reach, with their weights."""

    nodes: Nodes
    a: Floats
    """a(v) of each node that a path passes through."""
    leaves: Nodes
    weights: Floats
    """w_P / m of each path, by its leaf."""


@dataclass(frozen=True, eq=False)
class VocabularyTree:
    """A hierarchical k-means tree with root 0. Node v's children are `first_child[v]` up to `first_child[v + 1]`."""

    centres: Descriptors
    first_child: NDArray[np.int64]
    coefficients: NDArray[np.float32]
    """w(v) of eq. 5: idf at training. Held fixed, so that a region's vector outlasts later adds and removals."""
    depth: int

    @classmethod
    def fit(cls, regions: Sequence[Descriptors], branching: int = 10, depth: int = 6, seed: int = 0) -> Self:
        """Hierarchical k-means over the descriptors of all regions."""
        return cls.fit_joined(np.concatenate(regions), regions, branching, depth, seed)

    @classmethod
    def fit_joined(
        cls, descriptors: Descriptors, regions: Sequence[Descriptors], branching: int, depth: int, seed: int = 0
    ) -> Self:
        """The same for a caller that has the regions' descriptors end to end already, which spares a copy."""
        random = np.random.default_rng(seed)
        width = descriptors.shape[1]
        centres, first_child, nodes = bytearray(width), array("q"), 1  # Lists of so many would take twice the memory.
        level = [np.arange(len(descriptors))]
        for levels_left in reversed(range(depth)):
            next_level = []
            for members in level:
                first_child.append(nodes)
                if len(members) > branching:
                    found, order, starts = kmeans(descriptors, members, branching, int(random.integers(2**31)))
                    if len(found) > 1:
                        centres += found.tobytes()
                        next_level += [order[starts[i] : starts[i + 1]] for i in range(len(found)) if levels_left]
                        nodes += len(found)
            level = next_level
        first_child.extend([nodes] * (nodes + 1 - len(first_child)))
        rows = np.frombuffer(centres, np.uint8).reshape(nodes, width)
        tree = cls(rows, np.array(first_child), np.ones(nodes, np.float32), depth)
        visits = np.zeros(nodes, np.int64)
        for region in regions:
            visits[tree.words(region, adaptive=False).nodes] += 1
        return replace(tree, coefficients=idf(len(regions), visits))

    def paths(self, descriptors: Descriptors) -> NDArray[np.int64]:
        """One row of nodes for each descriptor, from level 1 down. Below an early leaf stands 0."""
        return _descend(self.centres, self.first_child, descriptors, self.depth)

    def words(self, descriptors: Descriptors, *, adaptive: bool) -> Words:
        return Words(*_weigh(self.paths(descriptors), self.coefficients, adaptive))

    def similarities(self, query: Words, leaves: Nodes, weights: Floats, sizes: NDArray[np.int64]) -> Floats:
        """Eq. 1 for a few regions whose paths lie end to end, with the idf of training, as shares of s(q, q)."""
        worth = self.coefficients[query.nodes] * query.a
        scores = _climb(self._parents, query.nodes, worth, leaves, weights, sizes)
        return scores / (float(worth @ query.a) or 1)

    @cached_property
    def _parents(self) -> Nodes:
        return np.repeat(
            np.arange(len(self.centres)), np.diff(self.first_child) + (np.arange(len(self.centres)) == 0)
        ).astype(np.uint32)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(arrays["centres"], arrays["first_child"], arrays["coefficients"], int(arrays["depth"]))


@njit(cache=True, nogil=True)
def _descend(
    centres: Descriptors, first_child: NDArray[np.int64], descriptors: Descriptors, depth: int
) -> NDArray[np.int64]:
    paths = np.zeros((len(descriptors), depth), np.int64)
    # Level by level, so that the memory reads of different descriptors overlap.
    for level in range(depth):
        for i in range(len(descriptors)):
            node = paths[i, level - 1] if level else 0
            if (node or not level) and first_child[node] < first_child[node + 1]:
                paths[i, level] = nearest_centre(centres, first_child[node], first_child[node + 1], descriptors[i])
    return paths


@njit(cache=True, nogil=True)
def _weigh(paths: NDArray[np.int64], coefficients: Floats, adaptive: bool) -> tuple[Nodes, Floats, Nodes, Floats]:
    """The fields of `Words`, from a region's paths."""
    m, depth = paths.shape
    nodes, tf, found = np.empty(m * depth, np.uint32), np.zeros(m * depth), 0
    places, order = np.full((m, depth), -1), np.arange(m)
    # Nodes are numbered level by level and in their parents' order, so each level finds its paths almost sorted.
    for level in range(depth):
        for i in range(m):
            path, at = order[i], i
            while at and paths[order[at - 1], level] > paths[path, level]:
                order[at] = order[at - 1]
                at -= 1
            order[at] = path
        for path in order:
            node = paths[path, level]
            if node:
                if not found or nodes[found - 1] != node:
                    nodes[found] = node
                    found += 1
                places[path, level] = found - 1
                tf[found - 1] += 1

    a, leaves, weights = np.zeros(found), np.zeros(m, np.uint32), np.empty(m, np.float32)
    for path in range(m):
        plain, by_tf = 0.0, 0.0
        for place in places[path]:
            if place >= 0:
                leaves[path] = nodes[place]
                plain += coefficients[nodes[place]]
                by_tf += coefficients[nodes[place]] * tf[place]
        weights[path] = (np.sqrt(plain / by_tf) if adaptive and by_tf > 0 else 1.0) / m  # eq. 5
        for place in places[path]:
            if place >= 0:
                a[place] += weights[path]
    return nodes[:found], a.astype(np.float32), leaves, weights


@njit(cache=True, nogil=True)
def _climb(
    parents: Nodes, nodes: Nodes, worth: Floats, leaves: Nodes, weights: Floats, sizes: NDArray[np.int64]
) -> Floats:
    """For each region, the sum over its paths of the worth of the nodes that they share with the query."""
    # A path shares a whole stretch from the root, so the deepest shared node can stand for all of them.
    from_root = np.zeros(len(parents), np.float32)
    for i in range(len(nodes)):
        from_root[nodes[i]] = from_root[parents[nodes[i]]] + worth[i]
    scores, path = np.zeros(len(sizes), np.float32), 0
    for region in range(len(sizes)):
        for _ in range(sizes[region]):
            node = leaves[path]
            while node and not from_root[node]:
                node = parents[node]
            scores[region] += weights[path] * from_root[node]
            path += 1
    return scores
