import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.cases import Box, Patient, Region
from likecase.kinds.engine import Engine
from likecase.kinds.mammography.features import Query
from likecase.kinds.mammography.voting import CLASSES, label_of, vote_on_region
from likecase.library.records import Neighbour, Record
from likecase.mammo.encoder import Encoding
from likecase.search.voting import ClassCounts, listed
from tests.support.library import region, texture, unit, vector_length

EVEN = ClassCounts(CLASSES, 500, 500, 400, 400)


def neighbours(labels, scores=None):
    cases = [
        Region(id=str(n), patient=Patient(str(n)), label=label, box=Box(0, 0, 1, 1)) for n, label in enumerate(labels)
    ]
    scores = scores or [0.9] * len(cases)
    return [Neighbour(Record(case), scores[n], n + 1) for n, case in enumerate(cases)]


@given(st.data(), st.integers(10, 300), st.sampled_from([1, 2, 4, 10, 100]))
def test_the_vote_never_contradicts_its_count_or_its_list(data, masses, ratio):
    mix = ClassCounts(CLASSES, masses, masses * ratio, masses, masses * ratio)
    places = data.draw(st.sets(st.integers(0, mix.voters - 1), max_size=min(masses, mix.voters)))
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    labels = ["mass" if place in places else "normal" for place in range(mix.voters)]
    voters = neighbours(labels, sorted(random.random(mix.voters), reverse=True))

    vote = vote_on_region(voters, mix)
    mass, normal = vote.tallies
    assert (mass.count, mass.count + normal.count) == (len(places), vote.voters)
    assert mass.vote + normal.vote == pytest.approx(1)
    assert (mass.vote - 0.5) * (mass.count / vote.voters - mass.library_share) >= -1e-12
    shown = listed(voters, vote, 20, label_of)
    assert [one.rank for one in shown] == sorted({one.rank for one in shown})
    if mass.vote > 0.501:
        assert any(one.record.case.label == "mass" for one in shown)


def test_one_mass_among_the_neighbours_cannot_carry_a_library_of_one_in_a_hundred():
    mix = ClassCounts(CLASSES, 40, 4000, 40, 2000)
    assert vote_on_region(neighbours(["mass"] + ["normal"] * (mix.voters - 1)), mix).tallies[0].vote < 0.5


def test_many_normals_from_few_patients_do_not_hand_the_vote_to_the_masses():
    assert ClassCounts(CLASSES, 20, 80, 20, 10).voters <= 10


@pytest.mark.parametrize(
    ("mix", "doubt", "said"),
    [
        (ClassCounts(CLASSES, 0, 0, 0, 0), "", "empty"),
        (ClassCounts(CLASSES, 3, 500, 3, 400), "", "too few cases"),
        (ClassCounts(CLASSES, 30, 500, 2, 400), "", "too few cases"),
        (EVEN, "it is not breast tissue", "not breast tissue"),
    ],
)
def test_the_vote_abstains_and_says_why(mix, doubt, said):
    vote = vote_on_region(neighbours(["mass"] * 20), mix, doubt)
    assert said in vote.abstention
    assert not vote.tallies


@pytest.fixture
def regions(tmp_path):
    return Engine(tmp_path / "library").regions


def search(regions, vector, *asker, k=20):
    return regions.search(Query(texture(0), Encoding(vector, "")), asker, k=k, method="encoder")


def test_a_patient_is_left_out_of_her_own_list_and_fills_one_place_in_another(regions):
    vector = unit(np.ones(vector_length()))
    holders = {"a1": ("7", "A"), "a2": ("7", "A"), "b": ("7", "B"), "c": ("8", ""), "d1": ("9", ""), "d2": ("9", "")}
    regions.update([region(name, 0, patient=Patient(*who), vector=vector) for name, who in holders.items()])

    assert search(regions, vector).case_ids == ("a1", "b", "c", "d1")
    assert search(regions, vector, Patient("7", "A")).case_ids == ("b", "c", "d1")
    assert search(regions, vector, Patient("7")).case_ids == ("c", "d1")
    assert search(regions, vector, Patient("8", "A")).case_ids == ("a1", "b", "d1")


def test_the_length_of_the_list_does_not_change_the_vote(regions):
    regions.update([region(f"R{seed}", seed, "normal" if seed % 3 else "mass") for seed in range(200)])
    vector = unit(np.random.default_rng(1000).normal(size=vector_length()))
    short, long = search(regions, vector, k=2), search(regions, vector, k=150)
    assert short.result.vote == long.result.vote
    assert (len(short.case_ids), len(long.case_ids)) == (2, 150)
    scores = [match.score for match in long.result.matches]
    assert scores == sorted(scores, reverse=True)
