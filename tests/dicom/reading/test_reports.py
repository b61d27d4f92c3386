import pytest

from likecase.cases import Box, Code
from likecase.demo import objects
from likecase.dicom.reading import limits
from likecase.dicom.reading.instances import read_instance
from likecase.errors import UnusableError
from likecase.settings import LabelWords
from tests.support import dicom
from tests.support.dicom import STUDY, changed, code, coded, content, read


def text_of(folder, *parts, title="LN:18748-4"):
    return read(folder, dicom.structured_report(STUDY, code(title), *parts)).report.text


def paragraph(name, words):
    return content("TEXT", code("99TEST:1", name), TextValue=words)


def side(key):
    return coded(code("SRT:G-C171"), code(key), relationship="HAS CONCEPT MOD")


def test_a_report_names_its_patient_study_and_time(tmp_path):
    dataset = objects.report(STUDY, "Clear lungs.")
    report = read(tmp_path, dataset).report
    assert (report.id, report.patient, report.study_uid) == (dataset.SOPInstanceUID, STUDY.patient, STUDY.uid)
    assert (report.accession, report.issued, report.text) == ("A1", "20240115120000", "Finding:\nClear lungs.")


def test_the_history_keeps_all_that_is_nested_in_it_and_nothing_else(tmp_path):
    history = content("CONTAINER", code("DCM:121060", "History"), paragraph("Finding", "Sarcoidosis."))
    observer = content("TEXT", code("DCM:121009"), relationship="HAS OBS CONTEXT", TextValue="St Mary's")
    nodule = coded(code("DCM:121071", "Finding"), code("SCT:27925004", "Nodule"))
    effusion = coded(code("SCT:60046008", "Pleural effusion"), code("SCT:2667000", "Absent"))
    assert text_of(tmp_path, observer, history, nodule, effusion, paragraph("Impression", "Stable.")).split("\n") == [
        *("History:", "Sarcoidosis."),
        *("Findings:", "Nodule.", "No pleural effusion."),
        *("Impression:", "Stable."),
    ]


@pytest.mark.parametrize(
    ("name", "value", "laterality", "line"),
    [
        ("DCM:111005", code("SCT:397140005"), "SCT:80248007", "Left breast: BI-RADS 1."),
        ("DCM:111005", code("SRT:F-037BC"), "SRT:T-04020", "Right breast: BI-RADS 1."),
        ("DCM:111005", code("BI:II.AC.b.4", "4 - Suspicious"), "SCT:51440002", "Both breasts: BI-RADS 4."),
        ("DCM:111042", code("SCT:21594007"), "SCT:24028007", "Right breast pathology: malignant."),
        ("DCM:111042", code("SRT:G-A249"), "SRT:G-A101", "Left breast pathology: benign."),
    ],
)
@pytest.mark.parametrize("title", ["LN:18748-4", "DCM:126000"])
def test_codes_become_plain_lines_with_their_side(tmp_path, name, value, laterality, line, title):
    assert text_of(tmp_path, coded(code(name), value, side(laterality)), title=title) == line
    section = content("CONTAINER", code("DCM:121070", "Findings"), side(laterality), coded(code(name), value))
    assert text_of(tmp_path, section, title=title) == f"Findings:\n{line}"


@pytest.mark.parametrize(
    ("attributes", "text", "status"),
    [
        ({"PreliminaryFlag": None}, "Clear.", "final"),
        ({"PreliminaryFlag": "PRELIMINARY", "VerificationFlag": "VERIFIED"}, "Clear.", "preliminary"),
        ({"PreliminaryFlag": None, "CompletionFlag": "PARTIAL"}, "Clear.", "preliminary"),
        ({"PreliminaryFlag": None}, "*** PRELIMINARY REPORT ***\nClear.", "preliminary"),
        ({"ConceptNameCodeSequence": code("LN:55107-7", "Nachtrag")}, "A nodule.", "addendum"),
        ({}, "Addendum: a nodule.", "addendum"),
        ({}, "Clear. No addendum is expected.", "final"),
    ],
)
def test_status_follows_flags_title_and_heading(tmp_path, attributes, text, status):
    assert read(tmp_path, changed(objects.report(STUDY, text), **attributes)).report.status == status


def test_a_correction_replaces_its_predecessors(tmp_path):
    earlier = objects.report(STUDY, "Clear.")
    report = read(tmp_path, objects.report(STUDY, "A nodule.", replaces=[earlier])).report
    assert (report.status, report.replaces) == ("corrected", (earlier.SOPInstanceUID,))


@pytest.mark.parametrize(
    ("character_set", "text"),
    [("ISO_IR 100", "nódulo"), ("ISO_IR 144", "узел"), ("GB18030", "磨玻璃影"), (["", "ISO 2022 IR 87"], "結節")],
)
def test_text_is_read_in_its_character_set(tmp_path, character_set, text):
    dataset = changed(objects.report(STUDY, text), SpecificCharacterSet=character_set, PatientName="A^B")
    assert read(tmp_path, dataset).report.text.endswith(text)


@pytest.mark.filterwarnings("ignore:Incorrect value for Specific Character Set")
@pytest.mark.parametrize(("declared", "override"), [(b"ISO IR 192", ""), (b"ISO_IR 100", "ISO_IR 192")])
def test_a_misspelt_character_set_is_understood_and_a_false_one_can_be_overridden(tmp_path, declared, override):
    path = dicom.save(tmp_path, objects.report(STUDY, "nódulo ≥ 5 mm"))
    path.write_bytes(path.read_bytes().replace(b"ISO_IR 192", declared))
    assert read_instance(path, LabelWords(), character_set=override).report.text.endswith("nódulo ≥ 5 mm")


def test_a_pdf_gives_its_text(tmp_path):
    report = read(tmp_path, dicom.pdf_report(STUDY, "Findings:\nNódulo no lobo superior.")).report
    assert (report.text.split(), report.status) == (["Findings:", "Nódulo", "no", "lobo", "superior."], "final")


def test_documents_that_are_no_reports_say_why(tmp_path):
    device = coded(code("DCM:121005"), code("DCM:121007"), relationship="HAS OBS CONTEXT")
    documents = [
        ("no text", dicom.structured_report(STUDY, code("LN:18748-4"))),
        ("no text", objects.report(STUDY, " ")),
        ("dose report", dicom.structured_report(STUDY, code("DCM:113701"), paragraph("Protocol", "Chest"))),
        ("machine", dicom.structured_report(STUDY, code("LN:18748-4"), device, paragraph("Finding", "Nodule"))),
        ("dose report", dicom.pdf_report(STUDY, "DLP 300", title="Dose Report")),
        ("may be a scan", dicom.pdf_report(STUDY, "")),
    ]
    for cause, document in documents:
        instance = read(tmp_path, document)
        assert (instance.kind, instance.report) == ("unused", None)
        assert cause in instance.reason


def test_overlong_reports_are_refused(tmp_path, monkeypatch):
    with pytest.raises(UnusableError, match="characters in a report"):
        read(tmp_path, objects.report(STUDY, "a " * limits.REPORT_CHARACTERS.most))
    monkeypatch.setattr(limits, "PDF_CONTENT_BYTES", limits.Limit(10, "bytes"))
    with pytest.raises(UnusableError, match="limit of 10 bytes"):
        read(tmp_path, dicom.pdf_report(STUDY, "Clear."))


def test_a_devices_document_is_no_report_unless_a_person_verified_it(tmp_path):
    pdf = dicom.pdf_report(STUDY, "BI-RADS 1.", title="AI results")
    text_sr = changed(objects.report(STUDY, "BI-RADS 1."), ManufacturerModelName="Breast CAD")
    for document in (pdf, text_sr):
        assert read(tmp_path, document).kind == "unused"
        assert read(tmp_path, changed(document, VerificationFlag="VERIFIED")).kind == "report"


@pytest.mark.parametrize("title", ["Screening mammogram with CAD", "MAMMO SCREEN W/CAD", "Chest CT, CAD-RADS"])
def test_a_radiologists_report_may_have_cad_in_its_title(tmp_path, title):
    assert read(tmp_path, dicom.pdf_report(STUDY, "BI-RADS 1.", title=title)).kind == "report"


def test_an_algorithms_marks_are_no_persons_in_an_sr_that_names_no_observer(tmp_path):
    document = changed(
        objects.drawing(dicom.small_mammogram(), [Box(2, 2, 9, 9)], "mass"), SeriesDescription="AI marks"
    )
    assert read(tmp_path, document).drawings[0].by_person
    document.ContentSequence = [one for one in document.ContentSequence if one.RelationshipType == "CONTAINS"]
    assert not read(tmp_path, document).drawings[0].by_person


def test_a_report_passes_on_what_its_header_says_that_it_is_about(tmp_path):
    reported = coded(code("DCM:121058"), code("SRT:P5-40010", "Mammography"), relationship="HAS CONCEPT MOD")
    document = changed(objects.report(STUDY, "Clear."), ProcedureCodeSequence=code("99X:MG1", "Screening"))
    document.ContentSequence.append(reported)
    assert read(tmp_path, document).report.about == (
        Code("18748-4", "LN", "Diagnostic imaging report"),
        Code("MG1", "99X", "Screening"),
        Code("71651007", "SCT", "Mammography"),
    )
    pdf = changed(dicom.pdf_report(STUDY, "Benign.", "Renal biopsy"), BodyPartExamined="KIDNEY")
    assert read(tmp_path, pdf).report.about == (Code(meaning="Renal biopsy"), Code(meaning="KIDNEY"))
