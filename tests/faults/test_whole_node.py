"""The whole node against a simple model of it, with everything that a hospital does in any order."""

import copy
import shutil
import tempfile
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from likecase.cases import Biopsy, Merge, Origin, Patient
from likecase.demo import objects
from likecase.operations.cases import correct
from likecase.operations.importing import import_biopsies
from likecase.operations.verifying import verify
from likecase.pipeline.home import Home
from likecase.pipeline.node import restart_quiet_periods
from likecase.storage import exclusions, identities
from tests.faults.rig import phantom
from tests.support.node import admit, arrive, encoded, eraser, expire, files_holding, make_home, receive, records, work

PATIENTS = [Patient("ZQ-1", "NORTH"), Patient("ZQ-1", "SOUTH"), Patient("ZQ-2", "NORTH"), Patient("ZQ-3")]
WHO = st.sampled_from(range(len(PATIENTS)))
TITLES = st.sampled_from([(False,), (False,), (True,), (False, True), (True, False)])


@cache
def image_of(number):
    study = objects.Study(PATIENTS[number], name=f"Zebedee{number}^Q", accession=f"ACC-ZQ{number}")
    return objects.mammogram(study, phantom(number).image)


@dataclass
class Study:
    """The model of one patient's one study, whose image has one lesion."""

    patient: Patient
    image_taught: bool = False
    file_held: bool = False
    labels: dict = field(default_factory=dict)
    """By the time at which each drawing was saved."""
    corrected: object = ...
    has_case: bool = False
    reference: str = ""
    must_learn: bool = False
    excluded: bool = False
    absent: bool = False
    """Erased, and not asked about since."""

    @property
    def label(self):
        return (self.labels[max(self.labels)] if self.labels else None) if self.corrected is ... else self.corrected


class Hospital(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.home = make_home(self.folder / "home", node={"quiet_seconds": 60})
        self.studies = [Study(patient) for patient in PATIENTS]
        self.biopsies, self.questions, self.erased_together, self.saves = {}, [], [], 0

    def teardown(self):
        self.catch_up()
        assert verify(self.home.database, self.home.engine) == []
        self.home.database.close()
        shutil.rmtree(self.folder)

    def hers(self, number):
        return [n for n, study in enumerate(self.studies) if study.patient == self.studies[number].patient]

    def send(self, number, dataset, titles):
        for asks in titles:
            receive(self.home, [dataset], asks=asks)
        study = self.studies[number]
        if True in titles:
            for one in self.hers(number):
                self.studies[one].absent = False
        study.must_learn |= False in titles
        return False in titles and not study.excluded

    @initialize(taught=st.sets(WHO))
    def begin(self, taught):
        for number in sorted(taught):
            self.save_drawing(number, "mass", 30, 0, (False,), "with its image")

    @rule(number=WHO, titles=TITLES)
    def send_image(self, number, titles):
        study = self.studies[number]
        study.image_taught |= self.send(number, image_of(number), titles)
        study.file_held |= True in titles or not study.excluded

    @rule(
        number=WHO,
        label=st.sampled_from(["mass", "normal"]),
        minute=st.integers(0, 59),
        shift=st.integers(-2, 2),
        titles=TITLES,
        how=st.sampled_from(["alone", "with its image", "without its issuer"]),
    )
    def save_drawing(self, number, label, minute, shift, titles, how):
        box = phantom(number).mass
        drawing = objects.drawing(image_of(number), [replace(box, x=box.x + shift)], label)
        self.saves += 1
        drawing.ContentDate, drawing.ContentTime = "20240116", f"10{minute:02}{self.saves % 60:02}"
        if how == "without its issuer":
            drawing.pop("IssuerOfPatientID", None)
            if self.studies[number].excluded:  # Nothing else shows that it is hers, so it would be kept for a while.
                self.send_image(number, titles)
        if self.send(number, drawing, titles):
            self.studies[number].labels[drawing.ContentTime] = label
        if True in titles:
            self.questions.append(number)
        if how != "alone":
            self.send_image(number, titles)

    @rule(number=WHO, asks=st.booleans(), fault=st.sampled_from(["truncated", "header only", "other pixels"]))
    def send_bad_copy(self, number, asks, fault):
        image, asks = copy.deepcopy(image_of(number)), asks or fault == "other pixels"
        if fault == "header only":
            del image.PixelData
        elif fault == "other pixels":
            image.PixelData = image.pixel_array[::-1].tobytes()
        file = encoded(image)[: -100 if fault == "truncated" else None]
        arrive(self.home.inbox, file, image.SOPInstanceUID, Origin("PACS", asks))
        for one in self.hers(number):
            self.studies[one].absent &= not asks

    @rule(prior=WHO, surviving=WHO)
    def merge(self, prior, surviving):
        old, new = self.studies[prior], self.studies[surviving]
        if old.patient != new.patient and not (old.excluded or new.excluded):
            identities.merge(self.home.database, Merge(old.patient, new.patient))
            if old.patient in self.biopsies:
                result = self.biopsies.pop(old.patient)
                self.biopsies[new.patient] = result if self.biopsies.get(new.patient, result) == result else ""
            for number in self.hers(prior):
                self.studies[number].patient = new.patient

    @rule(number=WHO, pathology=st.sampled_from(["benign", "malignant"]))
    def biopsy(self, number, pathology):
        study = self.studies[number]
        import_biopsies(self.home.learner(), [Biopsy(study.patient, "L", pathology)])
        if not study.excluded:
            self.biopsies[study.patient] = pathology

    @rule(number=WHO, label=st.sampled_from(["mass", "normal", None]))
    def correct(self, number, label):
        self.catch_up()
        if (study := self.studies[number]).has_case:
            correct(self.home.learner(), self.home.audit, study.reference, label, "tester")
            study.corrected = label

    @rule()
    def retention(self):
        self.catch_up()
        expire(self.home)
        self.questions = []
        with_cases = {study.patient.id for study in self.studies if study.has_case}
        for study in self.studies:
            study.file_held = False
            if study.patient.id not in with_cases:
                study.image_taught, study.labels = False, {}

    @rule(number=WHO)
    def erase(self, number):
        self.catch_up()
        patient, hers = self.studies[number].patient, self.hers(number)
        if not eraser(self.home).erase_patient(patient, "tester", exact=True).found:
            return
        self.biopsies.pop(patient, None)
        self.questions = [one for one in self.questions if one not in hers]
        for one in hers:
            self.studies[one] = Study(PATIENTS[one], excluded=True, absent=True)
        self.erased_together = [*self.erased_together, hers]
        self.no_file_holds_the_erased()

    @rule(number=WHO)
    def allow(self, number):
        admit(self.home)
        exclusions.lift(self.home.database, exclusions.names_of_patient(PATIENTS[number]))
        together = [group for group in self.erased_together if number in group]
        self.erased_together = [group for group in self.erased_together if number not in group]
        for one in {one for group in together for one in group}:
            still = any(one in group for group in self.erased_together)
            self.studies[one].excluded, self.studies[one].absent = still, self.studies[one].absent and still

    @rule(admitted=st.booleans())
    def restart(self, admitted):
        if admitted:
            admit(self.home)
        self.home.database.close()
        self.home = Home(self.home.path, clock=self.home.clock)
        self.home.layout.record_start(self.home.clock.now())
        restart_quiet_periods(self.home.database, 60)

    @rule()
    def catch_up(self):
        work(self.home, minutes=11)
        self.every_request_has_ended()
        self.the_cases_are_the_models()
        self.no_file_holds_the_erased()

    def every_request_has_ended(self):
        database = self.home.database
        assert database.column("SELECT kind FROM asks WHERE closed IS NULL") == []
        assert database.column("SELECT reason FROM jobs WHERE kind IN ('learn', 'answer', 'erase')") == []
        answered = database.column("SELECT answer FROM asks WHERE kind = 'drawing'")
        assert len(list(filter(None, answered))) == len(answered) == len(self.questions)

    def the_cases_are_the_models(self):
        found = {record.case.study_uid: record for record in records(self.home)}
        assert len(found) == len(records(self.home))
        for number, study in enumerate(self.studies):
            record = found.get(image_of(number).StudyInstanceUID)
            can_be = bool(study.image_taught and study.labels and study.label and (study.has_case or study.file_held))
            # A file that a question brought back starts no learning, but serves the next.
            assert bool(record) == can_be or (can_be and not study.has_case and not study.must_learn), number
            study.has_case, study.must_learn = bool(record), False
            if record:
                study.reference = study.reference or record.reference
                assert (record.case.patient, record.case.label, record.reference) == (
                    study.patient,
                    study.label,
                    study.reference,
                )
                if study.label == "mass" and len(self.hers(number)) == 1:
                    assert record.case.pathology == self.biopsies.get(study.patient, "")

    def no_file_holds_the_erased(self):
        absent = [number for number, study in enumerate(self.studies) if study.absent]
        secrets = [text for n in absent for text in (f"Zebedee{n}", f"ACC-ZQ{n}", image_of(n).StudyInstanceUID)]
        secrets += {PATIENTS[n].id for n in absent} - {p.id for n, p in enumerate(PATIENTS) if n not in absent}
        assert not secrets or files_holding(self.home, *secrets) == []


@pytest.mark.timeout(7200)
def test_the_node_agrees_with_its_model_whatever_happens_in_whatever_order(long):
    chosen = settings(
        max_examples=150 if long else 8,
        stateful_step_count=30 if long else 20,
        phases=[Phase.generate],  # Shrinking would take many minutes.
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Hospital, settings=chosen)
