import itertools
import math

import numpy as np
import pytest
from sklearn.metrics import ndcg_score, roc_auc_score

from likecase.evaluation.findings import Truth


def drawn(rows, seed=0):
    rng = np.random.default_rng(seed)
    return [
        {name for name, share in zip("abc", (0.6, 0.3, 0.2), strict=True) if rng.random() < share} for _ in range(rows)
    ]


def test_the_measures_agree_with_scikit_learn():
    findings, groups = drawn(60), np.arange(60) // 3
    truth, similar = Truth(findings, groups.tolist()), np.random.default_rng(1).random((60, 60))
    matches = {query: truth.best(query, similar[query]) for query in range(60)}
    ndcg = []
    for query, ours in enumerate(findings):
        others = np.flatnonzero(groups != groups[query])
        gains = [len(ours & findings[row]) / max(len(ours | findings[row]), 1) for row in others]
        ndcg.append(ndcg_score([gains], [similar[query, others]], k=10))
    has = {name: np.array([name in row for row in findings]) for name in "abc"}
    scores = truth.score(matches)
    assert scores.ndcg == pytest.approx(np.mean([np.array(ndcg)[column].mean() for column in has.values()]))
    aucs = [roc_auc_score(column, [column[rows].mean() for rows in matches.values()]) for column in has.values()]
    assert scores.vote_auc == pytest.approx(np.mean(aucs))


def test_no_other_constant_answer_beats_the_best():
    truth, queries = Truth(drawn(26), [0] * 20 + [1] * 6), range(20)
    best = truth.score(truth.best_constant(queries)).ndcg
    answers = itertools.permutations(range(20, 26))
    assert best == pytest.approx(max(truth.score(dict.fromkeys(queries, answer)).ndcg for answer in answers))


def test_random_answers_vote_at_chance():
    truth = Truth(drawn(600), list(range(600)))
    assert truth.score(truth.random(range(600))).vote_auc == pytest.approx(0.5, abs=0.05)


def test_a_match_from_the_querys_own_group_is_refused():
    with pytest.raises(ValueError, match="own group"):
        Truth([{"a"}, {"a"}], ["p", "p"]).score({0: [1]})


def test_without_findings_the_measures_are_undefined():
    scores = Truth([set(), set()], [0, 1]).score({0: [1], 1: []})
    assert math.isnan(scores.ndcg) and math.isnan(scores.vote_auc)
