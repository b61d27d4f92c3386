"""Learning again when the rules change, and what learning from one patient costs."""

import cProfile
import pstats
from dataclasses import replace

from likecase.cases import Box, Drawing, Instance, Patient, Report
from likecase.kinds.evidence import Evidence
from likecase.kinds.mammography.labelling import plan_regions
from likecase.kinds.mammography.later_findings import LaterFindings
from likecase.kinds.mammography.pathology import with_biopsies
from likecase.kinds.registry import rules_name
from likecase.kinds.review import Review
from likecase.pipeline.learning.uses import uses_of
from likecase.storage import jobs, relearning
from likecase.storage.instances import StoredInstance
from likecase.text.reading import Reader
from tests.support.breast import MALIGNANT, NEGATIVE, ONE_MASS, Visit, masses
from tests.support.node import await_idle, expire, log_of, make_home, served, teach
from tests.support.peers import wait_until


def test_a_node_with_another_terminology_withdraws_what_no_longer_holds_also_after_retention(tmp_path):
    (own := tmp_path / "own.toml").write_text('language = "en"\n[finding]\nmass = "zorb"\n')
    home, visit = make_home(tmp_path / "home", text={"terminologies": [str(own)]}), Visit()
    teach(home, visit.image, visit.drawing(), visit.report(ONE_MASS.replace("mass", "zorb")))
    expire(home)
    assert len(masses(home)) == 1
    home = make_home(home.path)
    with served(home):
        wait_until(lambda: "learning again from 1 patients" in log_of(home).read_text(), 300)
        await_idle(home)
    assert masses(home) == []


def test_the_same_rules_queue_nobody_and_new_ones_wait_behind_new_learning(home):
    teach(home, (visit := Visit()).image, visit.drawing("mass"))
    database = home.database
    assert relearning.adopt(database, rules_name(home.engine.reader.name)) == 0
    jobs.schedule(database, jobs.LearnPatient("NEW"))
    assert relearning.adopt(database, "other") == 1
    assert not relearning.queue_some(database) and home.status.pending() == 2


def history(studies):
    """The objects of a patient with a study a year: negative, or with a drawn mass and its biopsy."""
    patient = Patient("A")
    for number in range(studies):
        day = f"{1000 + number}0115"
        image = Instance(uid=f"I{number}", kind="mammogram", patient=patient, study_uid=f"S{number}", study_date=day)
        yield replace(image, laterality="L")
        texts = {"R": ONE_MASS, "B": MALIGNANT} if number % 2 else {"R": NEGATIVE}
        for name, text in texts.items():
            report = Report(id=f"{name}{number}", patient=patient, text=text, status="final", issued=day)
            study_uid = image.study_uid if name == "R" else report.id
            yield replace(image, uid=report.id, kind="report", study_uid=study_uid, report=report)
        drawing = Drawing(image_uid=image.uid, box=Box(0, 0, 9, 9))
        yield replace(image, uid=f"D{number}", kind="drawing", drawings=(drawing,))


def calls_to_label(studies, reader):
    same = {"digest": "", "path": None, "peer": "", "received": 0, "last_sent": 1, "last_taught": 1, "reason": ""}
    stored = [
        StoredInstance(version=one.uid, key=one.uid, instance=one, failed=False, **same) for one in history(studies)
    ]
    with cProfile.Profile() as profile:
        evidence = Evidence(stored, [], {}, reader, Review())
        drawn, negative = plan_regions(evidence)
        cases = with_biopsies([plan.case for plan in drawn], evidence)
        later = LaterFindings(evidence, cases)
        assert all(later.after(plan.case, surely=False) for plan in negative)
        assert len(list(uses_of(evidence, cases))) == studies * 2.5
    assert [case.pathology for case in cases] == ["malignant"] * (studies // 2)
    return pstats.Stats(profile).total_calls


def test_the_work_of_labelling_grows_with_the_number_of_studies_and_no_faster():
    reader = Reader()
    few, many = calls_to_label(100, reader), calls_to_label(400, reader)
    assert many < 4.2 * few
