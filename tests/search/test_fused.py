import math
from functools import cache

import numpy as np
import pytest

from likecase.kinds.engine import Engine
from likecase.kinds.mammography.features import unpack_patch
from likecase.mammo import sift
from likecase.search.fused import tree_scores
from likecase.settings import Settings
from tests.support.library import region, texture


def paths_of(tree, patch, keypoints):
    """Each descriptor's path, by taking the nearest child at each level."""
    paths = []
    for descriptor in sift.describe(patch, keypoints).astype(int):
        path = [0]
        while children := range(tree.first_child[path[-1]], tree.first_child[path[-1] + 1]):
            path.append(min(children, key=lambda child: ((tree.centres[child] - descriptor) ** 2).sum()))
        paths.append(path[1:])
    return paths


def idf_of(regions):
    through = [{node for path in paths for node in path} for paths in regions]
    return lambda node: math.log(len(regions) / max(sum(node in nodes for nodes in through), 1))  # eq. 3


def path_weight(path, paths, w):
    tf = [sum(node in other for other in paths) for node in path]
    weighted = sum(w(node) * count for node, count in zip(path, tf, strict=True))
    return math.sqrt(sum(map(w, path)) / weighted) if weighted else 1.0  # eq. 5


def similarity(q, d, idf, w):
    w_q, w_d = ([path_weight(path, paths, w) if w else 1 for path in paths] for paths in (q, d))
    total = sum(
        w_q[i] * w_d[j] * idf(a)  # eq. 2 and 4
        for i in range(len(q))
        for j in range(len(d))
        for a, b in zip(q[i], d[j], strict=False)
        if a == b
    )
    return total / (len(q) * len(d))  # eq. 1


@pytest.mark.parametrize(("keypoints", "adaptive"), [("dense", True), ("dense", False), ("dog", True)])
def test_scores_equal_equations_1_to_5_also_after_adds_and_removals(tmp_path, keypoints, adaptive):
    settings = Settings().changed("mammography", keypoints=keypoints, adaptive_weights=adaptive, branching=4, depth=4)
    regions = Engine(tmp_path / "library", settings).regions
    regions.update([region(f"R{seed}", seed) for seed in range(8)])
    regions.train()

    def held_paths():
        with regions.transaction() as transaction:
            tree = regions.models(transaction).image.vocabulary.tree
            patches = {
                record.number: unpack_patch(transaction.material(record.number)) for record in transaction.records()
            }
        return tree, {number: paths_of(tree, patch, keypoints) for number, patch in patches.items()}

    coefficients = cache(idf_of(list(held_paths()[1].values()))) if adaptive else None

    def check():
        tree, held = held_paths()
        with regions.transaction() as transaction:
            scores, _ = tree_scores(
                transaction, regions.models(transaction).image.vocabulary.words(sift.describe(texture(99), keypoints))
            )
        query, idf = paths_of(tree, texture(99), keypoints), cache(idf_of(list(held.values())))
        expected = np.zeros(len(scores))
        for number, paths in held.items():
            expected[number] = similarity(query, paths, idf, coefficients)
        assert expected.max() > 0
        np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=1e-9)

    check()
    for seed in (8, 9, 10):
        regions.update([region(f"R{seed}", seed)])
    regions.update([region("R2", 20)], remove=["R0", "R9"])
    check()


def test_the_tree_is_the_same_each_time_it_is_trained(tmp_path):
    regions = Engine(tmp_path / "library").regions
    regions.update([region(f"R{seed}", seed) for seed in range(12)])
    answers = []
    for _ in range(2):
        regions.train()
        answers.append(regions.search(texture(3), method="tree"))
    assert answers[0].case_ids[0] == "R3"
    assert answers[0].as_json() == answers[1].as_json()
    assert [answer.generation for answer in answers] == [1, 2]
