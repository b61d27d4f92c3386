import base64
from random import Random

import pytest

from likecase.cases import Code, Patient
from likecase.errors import UnusableError
from likecase.network.hl7.messages import read_message
from tests.support.hl7 import PID, RESULT, SETTINGS, message, obr, obx, report_of, segment


def test_a_result_gives_its_patient_order_time_and_text():
    (report,) = read_message(RESULT, SETTINGS)
    assert (report.patient, report.accession, report.study_uid) == (Patient("ZQ4711", "GENERAL"), "ACC1", "1.2.3")
    assert (report.text, report.status, report.issued) == ("Small left effusion.", "final", "20240506113000")


def test_each_order_keeps_its_own_patient_accession_and_text():
    first = [PID, segment("ORC", f3="A1"), obr(f18=""), obx("One."), obr(f18="", f3="A2^RIS"), obx("Two.")]
    second = ["PID|||P2", segment("ORC", f3="X"), obr(f18="A3"), obx("Three."), obr(f18="NO TEXT")]
    reports = read_message(message(*first, *second), SETTINGS)
    assert [(report.patient.id, report.accession, report.text) for report in reports] == [
        ("ZQ4711", "A1", "One."),
        ("ZQ4711", "A2", "Two."),
        ("P2", "A3", "Three."),
    ]


@pytest.mark.parametrize(
    ("whole", "part", "status"),
    [
        ("F", "", "final"),
        ("", "F", "final"),
        ("P", "F", "preliminary"),
        ("R", "R", "preliminary"),
        ("F", "P", "preliminary"),
        ("", "", "preliminary"),
        ("?", "F", "preliminary"),
        ("C", "F", "corrected"),
        ("F", "C", "corrected"),
        ("A", "F", "addendum"),
        ("A", "", "preliminary"),
        ("X", "F", "withdrawn"),
        ("C", "W", "withdrawn"),
        ("F", "D", "withdrawn"),
        *((whole, part, "final") for whole in ("F", "") for part in ("U", "V", "B", "Final", "F^Final^HL70085")),
        *(("F", part, "preliminary") for part in ("I", "R", "S", "Preliminary")),
        ("FINAL", "", "final"),
        ("M", "F", "preliminary"),
        ("Corrected", "final", "corrected"),
    ],
)
def test_the_status_comes_from_the_order_and_its_observations(whole, part, status):
    assert report_of(PID, obr(whole), obx("Text.", part)).status == status


def test_an_addendum_by_suffix_a_cancelled_order_and_a_deleted_line():
    assert report_of(PID, obr("C"), obx("More.", code="71250&ADT")).status == "addendum"
    assert report_of(PID, segment("ORC", f1="OC"), obr("")).status == "withdrawn"
    assert report_of(PID, obr("C"), obx("Wrong.", "D"), obx("Right.", "C")).text == "Right."


@pytest.mark.parametrize(
    ("sent", "text"),
    [
        (r"a\F\b\S\c\T\d\R\e\E\f", "a|b^c&d~e\\f"),
        (r"one\.br\two\.sp 999999999999\three\X0D0A\four", "one\ntwo\nthree\nfour"),
        (r"\H\Mass\N\ of 5 \XC2B5\m", "Mass of 5 µm"),
        ("one~~two", "one\n\ntwo"),
        ("T1 & T2, 3^2", "T1 & T2, 3^2"),
        (r"left\right and up\down\ alone", r"left\right and up\down\ alone"),
        ("a line\nfeed", "a line\nfeed"),
    ],
)
def test_escapes_and_repetitions_become_plain_text(sent, text):
    assert report_of(PID, obr(), obx(sent, kind="FT")).text == text


def test_coded_observations_give_their_meaning_and_attachments_nothing():
    observations = [obx("Mass."), obx("4^BI-RADS 4^BI", kind="CE"), obx("^application^pdf^Base64^QUJD", kind="ED")]
    assert report_of(PID, obr(), *observations).text == "Mass.\nBI-RADS 4"


@pytest.mark.parametrize("carrier", ["IPC|ACC||1.2.9", obx("1.2.9", "O", "ST", "113014^DICOM Study^DCM")])
def test_the_study_uid_is_also_taken_from_ipc_or_obx(carrier):
    report = report_of(PID, obr(), "ZDS|../x", carrier, obx("Text."))
    assert (report.study_uid, report.text, report.status) == ("1.2.9", "Text.", "final")


def test_a_resend_is_the_same_report_and_a_change_is_another():
    first = report_of(PID, obr(f22=""), obx("Text."))
    assert report_of(PID, obr(f22=""), obx("Text."), control="C2", sent="20250101").id == first.id
    changes = [
        ("PID|||X", obr(f22=""), obx("Text.")),
        (PID, obr("C", f22=""), obx("Text.")),
        (PID, obr(f22=""), obx("b")),
    ]
    assert first.id not in {report_of(*segments).id for segments in changes}


@pytest.mark.parametrize("status", ["O", "N"])
def test_a_detail_of_the_order_is_no_part_of_the_report(status):
    report = report_of(PID, obr(), obx("Mass in the left breast?", status), obx("Negative."))
    assert (report.text, report.status) == ("Negative.", "final")


def test_u_without_text_says_that_the_report_sent_before_is_now_final():
    report = report_of(PID, obr(), obx("", "U"))
    assert (report.text, report.status, report.accession) == ("", "final", "ACC1")
    assert read_message(message(PID, obr(), obx("", "F")), SETTINGS) == ()


@pytest.mark.parametrize(
    ("fields", "accessions"),
    [
        ({"f18": "WARD 4", "f3": "A240017"}, ["A240017", "WARD 4"]),
        ({"f18": "4W", "f2": "240017^RIS", "f20": "Dr Quill"}, ["240017", "4W"]),
        ({"f18": "4711", "f3": "A240017", "f2": "A240017", "f20": "77001"}, ["4711", "A240017", "77001"]),
        ({"f18": ""}, [""]),
    ],
)
def test_every_value_that_may_be_the_accession_number_is_passed_on_the_likeliest_first(fields, accessions):
    report = report_of(PID, obr(**fields), obx("Text."))
    assert [report.accession, *report.other_accessions] == accessions


def test_the_procedure_specimen_and_department_are_passed_on():
    order = obr(f4="50200^Renal biopsy^C4^KB^Kidney core^L", f15="TISS&Tissue&HL70070^^core^KID&Kidney", f24="SP")
    assert report_of(PID, order, obx("Text."), segment("SPM", f8="^Left kidney")).about == (
        Code("50200", "C4", "Renal biopsy"),
        Code("KB", "L", "Kidney core"),
        Code(meaning="Left kidney"),
        Code("TISS", "HL70070", "Tissue"),
        Code("KID", "", "Kidney"),
        Code(meaning="core"),
        Code("SP", "HL70074"),
    )
    assert report_of(PID, obr(), obx("Text.")).about == ()


@pytest.mark.parametrize(("size", "width"), [(20_000, 76), (800_000, 65_000), (800_000, 2_000_000)])
def test_an_attachment_in_a_text_field_is_left_out(size, width):
    encoded = base64.b64encode(Random(0).randbytes(size)).decode()
    lines = [obx(encoded[start : start + width]) for start in range(0, len(encoded), width)]
    assert report_of(PID, obr(), obx("No fracture."), *lines).text == "No fracture."
    assert read_message(message(PID, obr(), *lines), SETTINGS) == ()


def test_a_text_too_long_to_read_is_refused():
    with pytest.raises(UnusableError, match="200,000 characters in a report"):
        report_of(PID, obr(), obx("word " * 40_001))


def test_embedded_html_is_read_if_there_is_no_other_text():
    embedded = obx("^TEXT^HTML^Base64^" + base64.b64encode("<p>Nódulo.</p>".encode()).decode(), kind="ED")
    assert report_of(PID, obr(), embedded).text == "Nódulo."
    assert report_of(PID, obr(), embedded, obx("Nodule.")).text == "Nodule."
