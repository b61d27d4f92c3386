from datetime import date
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset
from pynetdicom import evt

from likecase.errors import PeerError
from likecase.network.archive import open_archive
from likecase.network.dimse.query_retrieve import FIND
from likecase.network.queries import Page
from likecase.network.study_enumeration import ResultLimit, StudyEnumeration
from tests.support.network import network_settings
from tests.support.peers import stand_in_pacs

DAY = date(2024, 5, 6)


def within(value, interval):
    low, high = interval.split("-") if "-" in interval else (interval, interval)
    return not interval or (bool(value) and low <= value <= (high or "z"))


class ModelPacs:
    """Holds (patient, time) studies on one day, and `earlier` more on the day before."""

    def __init__(self, studies, cap, *, tells=False, wildcards=True, earlier=0):
        self.rows = [
            {"StudyInstanceUID": f"1.{number}", "PatientID": patient, "StudyTime": time, "StudyDate": "20240506"}
            for number, (patient, time) in enumerate(studies)
        ]
        self.uids = sorted(row["StudyInstanceUID"] for row in self.rows)
        self.rows += [{"StudyInstanceUID": "2", "PatientID": "", "StudyTime": "", "StudyDate": "20240505"}] * earlier
        self.cap, self.tells, self.queries = cap, tells, 0
        self.same = fnmatchcase if wildcards else str.__eq__

    def __call__(self, level, keys, most=10**6):
        self.queries += 1
        rows = [
            row
            for row in self.rows
            if all(within(row[key], keys.get(key, "")) for key in ("StudyDate", "StudyTime"))
            and (not keys.get("PatientID") or self.same(row["PatientID"], keys["PatientID"]))
        ]
        return Page(rows[: min(self.cap, most)], len(rows) >= most or (self.tells and len(rows) > self.cap))

    def enumerate(self, cap=None):
        return StudyEnumeration(self, cap or ResultLimit(), "PACS", DAY, "CT").studies()


times = st.builds("{:02}{:02}{:02}".format, st.integers(0, 23), st.integers(0, 59), st.integers(0, 59))


@given(st.lists(times | st.sampled_from(["", "000000"]), max_size=40), st.integers(2, 12), st.booleans())
def test_every_study_of_distinct_patients_is_found_under_any_cap(study_times, cap, tells):
    pacs = ModelPacs([(f"H{number * 7:05}", time) for number, time in enumerate(study_times)], cap, tells=tells)
    assert pacs.enumerate() == pacs.uids


@given(st.lists(times, min_size=1, max_size=12, unique=True), st.integers(3, 6), st.booleans())
def test_studies_without_a_patient_id_are_found_by_their_time(study_times, cap, tells):
    pacs = ModelPacs([("", time) for time in study_times], cap, tells=tells, earlier=20)
    assert pacs.enumerate() == pacs.uids


@pytest.mark.parametrize("tells", [False, True])
@pytest.mark.parametrize(
    ("studies", "wildcards"),
    [
        ([("A1", "080000"), ("A2", "090000"), ("A3", "100000"), ("A4", "")], False),
        ([("", "")] * 4, True),
        ([("B2", "090000"), *[("A1", "080000")] * 4], True),
    ],
    ids=["no wildcards", "neither ID nor time", "one patient in one second"],
)
def test_studies_that_no_query_can_reach_are_an_error(studies, wildcards, tells):
    with pytest.raises(PeerError, match="caps its answers"):
        ModelPacs(studies, 3, tells=tells, wildcards=wildcards).enumerate()


def test_a_small_archive_is_not_taken_for_a_capped_one():
    pacs = ModelPacs([("A1", "080000")] * 3, cap=100)
    assert pacs.enumerate() == pacs.uids


def test_a_pacs_without_a_cap_costs_one_query_a_day_once_that_is_known():
    pacs, cap = ModelPacs([(f"A{number}", "080000") for number in range(9)], cap=10**6, earlier=50), ResultLimit()
    pacs.enumerate(cap)
    pacs.queries = 0
    assert pacs.enumerate(cap) == pacs.uids and pacs.queries == 1


def census_over_dimse(spool, handler):
    with stand_in_pacs(classes=[FIND], handlers=[(evt.EVT_C_FIND, handler)]) as pacs:
        settings = network_settings({"port": pacs.port})
        return open_archive(settings, settings.peers[0], spool).studies(DAY, "CT")


@pytest.mark.parametrize("status", [0xA700, 0xB001, 0xC001, 0xFE00])
def test_each_status_with_which_a_pacs_reports_its_cap_is_understood(spool, status):
    model = ModelPacs([(f"A{number}", f"0{number}0000") for number in range(5)], cap=3, tells=True)

    def handler(event):
        page = model("STUDY", {element.keyword: str(element.value or "") for element in event.identifier})
        for row in page.rows:
            match = Dataset()
            match.update(row)
            yield 0xFF00, match
        yield status if page.cut_short else 0, None

    assert census_over_dimse(spool, handler) == model.uids


def test_a_query_that_is_refused_or_aborted_is_an_error_and_not_an_empty_day(spool):
    with pytest.raises(PeerError, match="status A900"):
        census_over_dimse(spool, lambda _: [(0xA900, None)])
    with pytest.raises(PeerError, match="aborted"):
        census_over_dimse(spool, lambda event: event.assoc.abort() or [])
