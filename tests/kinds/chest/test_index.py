"""Which votes a library of exams gives."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from likecase import phrasing
from likecase.cases import Exam, Patient, Volume
from likecase.chest.description import describe
from likecase.demo import phantoms
from likecase.kinds.chest.features import describe_exam, prepare_exam
from likecase.kinds.chest.voting import NOT_SEEN
from likecase.kinds.engine import Engine
from likecase.search.vote_records import NO_SKILL, UNMEASURED

FINDINGS = ("normal", "ground glass", "nodule") * 14


@cache
def one_slice(seed, finding):
    return describe(Volume(phantoms.chest(seed, finding)[0].voxels[14:15]))


def library(folder, reported=FINDINGS):
    exams = Engine(folder).exams
    cases = [Exam(id=str(n), patient=Patient(str(n)), report=phantoms.REPORTED[one]) for n, one in enumerate(reported)]
    exams.update([prepare_exam(case, "source", one_slice(n, FINDINGS[n])) for n, case in enumerate(cases)])
    return exams


@pytest.fixture(scope="module")
def exams(tmp_path_factory):
    exams = library(tmp_path_factory.mktemp("library"))
    assert dict(exams.search(one_slice(100, "ground glass")).result.vote.withheld)["ground-glass opacity"] == UNMEASURED
    exams.train()
    return exams


def test_a_finding_that_has_shown_skill_is_voted_on_with_its_record(exams):
    found = exams.search(one_slice(100, "ground glass"))
    assert 0.7 < found.as_json()["vote"]["ground-glass opacity"] < 0.97
    assert "exams here with a vote this high" in phrasing.details("exams", found.result)[0]


def test_a_finding_that_the_descriptor_cannot_see_gets_no_vote_however_many_neighbours_have_it(exams):
    found = exams.search(one_slice(2, "nodule"))
    assert not [term for term in found.as_json()["vote"] if "nodule" in term]
    assert dict(found.result.vote.withheld)["lung nodule"] == NOT_SEEN
    assert any("lung nodule" in match.findings for match in found.result.matches)


def test_with_the_reports_shuffled_among_patients_no_vote_is_given(tmp_path):
    exams = library(tmp_path, np.random.default_rng(0).permutation(FINDINGS).tolist())
    exams.train()
    found = exams.search(one_slice(100, "ground glass"))
    assert (found.as_json()["vote"], len(found.case_ids)) == ({}, 10)
    assert NO_SKILL in dict(found.result.vote.withheld).values()


def test_a_real_volume_gets_no_vote_from_single_slices(exams, data):
    found = exams.search(describe_exam(sorted((data / "ct-series/LIDC-IDRI-0001").glob("ct-*"))[::8]))
    assert phrasing.verdict("exams", found.result).startswith("No vote: this exam is a volume")
    assert len(found.case_ids) == 10


def test_lungs_unlike_any_in_the_library_get_no_vote(exams):
    query = one_slice(100, "ground glass")
    found = exams.search(replace(query, features=query.features[::-1].copy()))
    assert "unlike any in the library" in found.result.vote.abstention
