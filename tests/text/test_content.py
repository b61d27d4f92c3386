import pytest

from likecase.cases import Code
from likecase.text.content import read_content
from likecase.text.locations import may_be_of
from likecase.text.records import BiopsyResult, Finding, Located, Span, Subject

REPORT = """EXAM: Diagnostic mammogram and ultrasound
HISTORY: Right breast cancer in 2015.

MAMMOGRAM: In the left breast at 2:00, 5 cm from the nipple, there is an irregular
1.8 x 1.2 cm mass with spiculated margins. The right breast mass has been excised. Possible distortion on the right.
ULTRASOUND: The left breast mass measures 17 mm. No cyst in either breast.

IMPRESSION: Suspicious left breast mass. BI-RADS 5.
ADDENDUM: Core biopsy of the 18 mm left breast mass at 2 o'clock: invasive ductal carcinoma. This is concordant."""


def test_each_finding_has_one_record_however_often_it_is_mentioned(reader):
    findings = read_content(reader, REPORT).findings
    assert [(one.name, one.side, one.status) for one in findings if one.name != "invasive ductal carcinoma"] == [
        ("breast mass", "L", "present"),
        ("breast mass", "R", "gone"),
        ("architectural distortion", "R", "doubted"),
        ("breast cyst", "L", "denied"),
        ("breast cyst", "R", "denied"),
    ]
    mass = findings[0]
    assert (mass.organ, mass.size_mm, mass.shape, mass.margins) == ("breast", 18, "irregular", "spiculated")
    assert (mass.site, mass.seen_by) == ({"2 o'clock", "upper", "outer"}, {"mammography", "ultrasound"})
    assert REPORT[slice(*mass.sentence)].endswith("an irregular\n1.8 x 1.2 cm mass with spiculated margins.")


def test_a_biopsy_result_says_what_was_sampled_and_found(reader):
    content = read_content(reader, REPORT)
    (result,) = content.biopsies
    assert (result.organ, result.side, result.target, result.size_mm) == ("breast", "L", "mass", 18)
    assert (result.histology, result.pathology, result.concordant) == (
        ("invasive ductal carcinoma",),
        "malignant",
        True,
    )
    assert REPORT[slice(*result.sentence)].startswith("ADDENDUM: Core biopsy")
    assert (content.breasts["L"].biopsy, content.breasts["L"].mass) == (result, content.findings[0])


def test_a_sentence_is_found_in_the_text_as_it_came(reader):
    text = "Composição: ﬁbroglandular…\r\n\r\n  Nódulo de 1,2 cm na mama\r\nesquerda. BI-RADS 4."
    mass = read_content(reader, text).breasts["L"].mass
    assert (text[slice(*mass.sentence)], mass.size_mm) == ("Nódulo de 1,2 cm na mama\r\nesquerda.", 12)


def test_lung_nodules_keep_their_own_lobes_sizes_and_attenuation(reader):
    text = "CT CHEST\nAn 8 mm ground-glass nodule in the RUL (previously 6 mm) and a 4 mm calcified nodule in the LLL."
    nodules = [one for one in read_content(reader, text).findings if one.name == "lung nodule"]
    assert [(one.side, one.site, one.size_mm, one.attenuation, one.calcified) for one in nodules] == [
        ("R", {"upper lobe"}, 8, "ground-glass", False),
        ("L", {"lower lobe"}, 4, "", True),
    ]


@pytest.mark.parametrize(
    ("text", "organ", "side"),
    [
        ("Left upper lobe core biopsy: adenocarcinoma.", "lung", "L"),
        ("Biopsia de pulmón derecho: carcinoma.", "lung", "R"),
        ("Left kidney core biopsy: renal cell carcinoma.", "other", "L"),
        ("Right axillary node biopsy: metastatic carcinoma.", "other", "R"),
    ],
)
def test_a_biopsy_has_its_own_organ(reader, text, organ, side):
    content = read_content(reader, text)
    assert content.subject.procedure == "biopsy"
    assert [(one.organ, one.side, one.pathology) for one in content.biopsies] == [(organ, side, "malignant")]


@pytest.mark.parametrize(
    ("text", "codes", "subject"),
    [
        (REPORT, [], Subject("breast", "imaging", frozenset({"mammography", "ultrasound"}))),
        ("TC DE TÓRAX\nNódulo en la mama izquierda.", [], Subject("lung", "imaging", frozenset({"CT"}))),
        ("Benign.", [Code("SP", "HL70074"), Code(meaning="Thyroid")], Subject("other", "biopsy")),
        ("The knee is normal.", [], Subject("other")),
        ("", [], Subject()),
    ],
)
def test_the_subject_comes_from_codes_title_and_words(reader, text, codes, subject):
    assert read_content(reader, text, codes).subject == subject


@pytest.mark.parametrize(
    ("changes", "fits"),
    [
        ({}, True),
        ({"target": "mass", "size_mm": 22, "site": frozenset({"3 o'clock", "outer"})}, True),
        ({"side": "R"}, False),
        ({"side": ""}, False),
        ({"organ": "lung"}, False),
        ({"target": "calcification"}, False),
        ({"size_mm": 60}, False),
        ({"site": frozenset({"lower"})}, False),
        ({"site": frozenset({"5 o'clock"})}, False),
    ],
)
def test_a_biopsy_may_be_of_a_finding_unless_something_differs(changes, fits):
    place = {"organ": "breast", "side": "L", "sentence": Span(0, 0)}
    mass = {**place, "site": frozenset({"2 o'clock", "upper", "outer"}), "size_mm": 18}
    result = BiopsyResult(**{**place, **changes})
    assert may_be_of(result, Finding(name="breast mass", status="present", **mass)) == fits
    assert may_be_of(result, Located(**mass)) == fits
