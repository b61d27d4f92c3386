import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.sparse import csr_array

from likecase.cases import Volume
from likecase.chest import findings as findings_space
from likecase.chest import paper
from likecase.chest.description import describe
from likecase.chest.ridge import squared_distances
from likecase.chest.space import Space, Supervision
from likecase.demo.phantoms import chest
from likecase.dicom.reading.volumes import read_volume

KINDS = ("normal", "ground glass", "emphysema")
METHODS = [("findings", "mean"), ("sammon", "mean"), ("sammon", "hist"), ("classes", "unsup")]
UNSUPERVISED = [("unsupervised", summary) for summary in ("mean", "hist", "unsup")]


def terms(kind):
    return () if kind == "normal" else (kind,)


@pytest.fixture(scope="module")
def exams():
    """Thirty one-slice exams with their kinds. The last six are for queries."""
    return [(describe(Volume(chest(seed, kind)[0].voxels[14:15])), kind) for seed, kind in enumerate(KINDS * 10)]


def fit(exams, method="findings", summary="mean"):
    kinds = [kind for _, kind in exams]
    reports = csr_array(np.eye(3)[[KINDS.index(kind) for kind in kinds]])
    supervision = Supervision([terms(kind) for kind in kinds], reports, kinds, range(len(exams)))
    return Space.fit((described for described, _ in exams), supervision, method, summary)


def dots(space, library, query):
    return np.array([space.case_vector(exam, terms(kind)) for exam, kind in library]) @ space.query_vector(query)


@pytest.mark.parametrize(("method", "summary"), METHODS + UNSUPERVISED)
def test_a_query_finds_its_own_kind_after_the_space_is_stored(exams, method, summary):
    stored = io.BytesIO()
    np.savez(stored, **fit(exams[:24], method, summary).arrays())
    space = Space.from_arrays(dict(np.load(io.BytesIO(stored.getvalue()), allow_pickle=False)))
    assert space.supervised == (method != "unsupervised")
    for query, kind in exams[24:]:
        found = dots(space, exams[:24], query)
        scores = space.similarity(np.sort(found))
        assert exams[found.argmax()][1] == kind
        assert 0 <= scores[0] < scores[-1] <= 1
        assert (np.diff(scores) >= 0).all()
        assert len(space.query_vector(query)) <= 256


@pytest.mark.parametrize("count", [0, 1, 2, 5, 19])
@pytest.mark.parametrize(("method", "summary"), METHODS)
def test_too_few_reports_give_an_unsupervised_space_that_still_searches(exams, count, method, summary):
    space = fit(exams[:count], method, summary)
    found = dots(space, exams[20:], exams[25][0])
    assert not space.supervised
    assert found[5] == pytest.approx(found.max(), abs=1e-3)
    assert found[5] > found.min()


def test_reports_that_affirm_nothing_cannot_supervise(exams):
    assert not fit([(exam, "normal") for exam, _ in exams]).supervised


def test_of_two_new_exams_that_look_alike_the_one_reported_as_the_query_looks_wins(exams):
    space, (query, kind), (other, _) = fit(exams[:24]), exams[25], exams[28]
    agreeing, unknown, disagreeing = (
        space.case_vector(other, said) @ space.query_vector(query) for said in [(kind,), None, ("emphysema",)]
    )
    assert min(agreeing, unknown) > disagreeing


@pytest.mark.parametrize("method", ["findings", "sammon"])
def test_a_library_larger_than_the_landmarks_is_learnt_through_them(exams, method, monkeypatch):
    monkeypatch.setattr(findings_space, "LANDMARKS", 12)
    monkeypatch.setattr(paper, "LANDMARKS", 12)
    space = fit(exams[:24], method)
    assert len(space.arrays()["landmarks" if method == "findings" else "positions"]) == 12
    assert [exams[dots(space, exams[:24], query).argmax()][1] for query, _ in exams[24:]] == list(KINDS * 2)


@pytest.mark.parametrize("every", [1, 2])
def test_exams_stored_without_an_embedding_are_learnt_from_and_found(exams, every):
    library = [
        (exam if place % every else replace(exam, embedding=exam.embedding[:0]), kind)
        for place, (exam, kind) in enumerate(exams[:24])
    ]
    space, older = fit(library), library[::every]
    assert [older[dots(space, older, query).argmax()][1] for query, _ in exams[24:]] == list(KINDS * 2)


def test_a_list_makes_room_for_the_second_likeliest_finding(exams):
    space = fit(exams[:24])
    query = np.zeros(256)
    for term, weight in (("ground glass", 0.4), ("emphysema", 0.3)):
        query[space.model.terms.tolist().index(term)] = weight
    said = [("ground glass",)] * 12 + [("emphysema",)] * 12 + [None]
    order, scores = space.diversified(query, np.array([0.65] * 12 + [0.6125] * 12 + [0.5]), said)
    assert sorted(order) == list(range(25))
    assert (order[0], order[-1], scores[0]) == (0, 24, 0.65)
    assert [said[place] for place in order[:10]].count(("emphysema",)) == 3
    assert (np.diff(scores) <= 0).all()


def test_sammon_mapping_recovers_euclidean_distances():
    points = np.random.default_rng(1).normal(0, 0.4, (40, 3))
    distances = np.sqrt(squared_distances(points, points))
    mapped = paper.sammon(distances)
    np.testing.assert_allclose(np.sqrt(squared_distances(mapped, mapped)), distances, atol=0.03)


def test_a_query_between_two_images_is_placed_between_their_positions():
    images, positions = np.eye(4), np.array([[0.0], [10], [50], [90]])
    assert paper.place(np.array([0.7, 0.3, 0, 0]), images, positions) == pytest.approx([3], abs=0.3)


def test_each_real_series_retrieves_itself_after_thinning_smoothing_or_noise(data, exams):
    folders = sorted((data / "ct-series").iterdir())
    library, queries = [], []
    for number, folder in enumerate(folders):
        volume = read_volume(sorted(folder.glob("ct-*")))
        library.append((describe(volume), KINDS[number % 3]))
        thinned = volume.voxels[1 :: max(len(volume.voxels) // 25, 2)]
        smoothed = np.array([cv2.GaussianBlur(pixels, (0, 0), 2) for pixels in thinned])
        noisy = thinned + np.random.default_rng(0).normal(0, 60, thinned.shape).astype(np.int16)
        queries += [(number, describe(replace(volume, voxels=voxels))) for voxels in (thinned, smoothed, noisy)]
    assert len(library) == 4
    for space in (fit([]), fit(library), fit(exams), fit(library + exams)):
        assert [dots(space, library + exams, query).argmax() for _, query in queries] == [n for n, _ in queries]
