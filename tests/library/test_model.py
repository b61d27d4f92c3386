"""The library against a dictionary, and `verify` against planted damage."""

import gc
import shutil
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from likecase.cases import Exam, Patient
from likecase.kinds.mammography.features import prepare_region, unpack_patch
from likecase.library.generations import Generation
from likecase.library.inverted import ONE_LIST
from likecase.library.tables import number_key
from likecase.operations.verifying import rebuild
from likecase.search.prepared import PreparedCase
from tests.faults.rig import drawn, quiet_home
from tests.support.library import region
from tests.support.node import cases, eraser, study, teach, work
from tests.support.operations import verify

REPORTS = ("", "There is emphysema.", "There is a pleural effusion.")
ids, patients = st.sampled_from("abcdef"), st.sampled_from([Patient(name) for name in "PQRS"])


@cache
def described(seed):
    draft = region("", seed)
    return prepare_region(draft.case, draft.source, unpack_patch(draft.material))


class Library(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.reopen()
        self.model = {"regions": {}, "exams": {}}
        self.references = {}

    def teardown(self):
        try:
            assert verify(self.home) == []
        finally:
            shutil.rmtree(self.folder)

    def put(self, kind, drafts):
        self.home.engine.indexes[kind].update(drafts)
        self.model[kind] |= {draft.case.id: draft for draft in drafts}

    @rule(
        regions=st.lists(
            st.tuples(ids, patients, st.integers(0, 7), st.sampled_from(["mass", "normal"]), st.sampled_from(REPORTS)),
            min_size=1,
            max_size=3,
        )
    )
    def add_or_replace_regions(self, regions):
        drafts = []
        for case_id, patient, seed, label, report in regions:
            case = replace(described(seed).case, id=case_id, patient=patient, label=label, report=report)
            drafts.append(replace(described(seed), case=case))
        self.put("regions", drafts)

    @rule(case_id=ids, patient=patients, report=st.sampled_from(REPORTS[1:]))
    def add_or_replace_exam(self, case_id, patient, report):
        self.put("exams", [PreparedCase(Exam(id=case_id, patient=patient, report=report))])

    @rule(kind=st.sampled_from(["regions", "exams"]), case_id=ids)
    def remove(self, kind, case_id):
        self.home.engine.indexes[kind].update(remove=[case_id])
        self.model[kind].pop(case_id, None)

    @rule(patient=patients)
    def forget(self, patient):
        eraser(self.home).erase_patient(patient, "tester")
        for kind, drafts in self.model.items():
            self.model[kind] = {key: draft for key, draft in drafts.items() if draft.case.patient != patient}

    @rule(kind=st.sampled_from(["regions", "exams"]))
    def retrain(self, kind):
        self.home.engine.indexes[kind].train()

    @rule()
    def reopen(self):
        self.home = None
        gc.collect()
        self.home = quiet_home(self.folder / "home")

    @invariant()
    def cases_pixels_and_references_agree(self):
        references = {}
        for kind, drafts in self.model.items():
            with self.home.engine.indexes[kind].transaction() as transaction:
                held = {r.case.id: (r.case, transaction.material(r.number)) for r in transaction.records()}
                assert held == {key: (draft.case, draft.material) for key, draft in drafts.items()}
                assert transaction.state.count() == len(drafts)
                references |= {(kind, key): transaction.by_id(key).reference for key in drafts}
        assert all(self.references.get(key, reference) == reference for key, reference in references.items())
        self.references = references

    @invariant()
    def vectors_agree(self):
        query = described(0).features["vector"]
        with self.home.engine.regions.transaction() as transaction:
            numbers, dots = Generation(transaction).inverted("vectors").look_up(ONE_LIST).dot_products(query)
            found = sorted((transaction.record(int(n)).case.id, dot) for n, dot in zip(numbers, dots, strict=True))
        expected = sorted((key, draft.features["vector"] @ query) for key, draft in self.model["regions"].items())
        assert [key for key, _ in found] == [key for key, _ in expected]
        assert np.allclose([dot for _, dot in found], [dot for _, dot in expected], atol=1e-4)

    @invariant()
    def a_search_lists_each_other_patient_once(self):
        found = self.home.engine.regions.search(unpack_patch(described(0).material), [Patient("P")], method="encoder")
        listed = sorted(self.model["regions"][key].case.patient.id for key in found.case_ids)
        assert listed == sorted({draft.case.patient.id for draft in self.model["regions"].values()} - {"P"})


TestLibrary = Library.TestCase
TestLibrary.settings = settings(max_examples=4, stateful_step_count=14)


def first_key(transaction, table, part=b""):
    return next(key for key in transaction.tables[table].keys_under() if part in key)


def delete(table, part=b""):
    return lambda transaction: transaction.tables[table].delete(first_key(transaction, table, part))


def garble(table, part=b""):
    return lambda transaction: transaction.tables[table].put(first_key(transaction, table, part), b"\xff" * 21)


def alter_a_vector(transaction):
    key = first_key(transaction, "segments", b"vectors")
    transaction.tables["segments"].put(
        key, bytes(transaction.tables["segments"].get(key))[:-4] + np.float32(9).tobytes()
    )


DAMAGE = {
    "lost lookup": delete("lookup"),
    "lost vectors": delete("segments", b"vectors"),
    "lost words": delete("segments", b"words"),
    "lost case": delete("records"),
    "lost pixels": delete("material"),
    "garbled case": garble("records"),
    "garbled vectors": garble("segments", b"vectors"),
    "garbled tree": garble("models", b"tree"),
    "altered vector": alter_a_vector,
    "stray pixels": lambda transaction: transaction.tables["material"].put(number_key(99), b"?"),
    "wrong count": lambda transaction: transaction.update_state(counts={"cases": 7}),
}


@pytest.mark.parametrize("damage", [*DAMAGE, "lost file"])
def test_verify_finds_planted_damage_and_a_rebuild_mends_it(tmp_path, damage):
    home = quiet_home(tmp_path / "home")
    teach(home, *drawn(study("A")), *drawn(study("B"), 1))
    home.engine.regions.train()
    before = cases(home)
    if damage == "lost file":
        next(home.layout.instances.iterdir()).unlink()
    else:
        with home.engine.regions.transaction(write=True) as transaction:
            DAMAGE[damage](transaction)
    home = quiet_home(home.path)
    assert verify(home)
    rebuild(home.database, home.engine, lambda count: None)
    work(home)
    assert (verify(home), cases(home)) == ([], before)
