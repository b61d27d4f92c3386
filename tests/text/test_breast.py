import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.text.breast import Breast, margin_terms, read_breasts, shape_terms

BOTH = {"L": 1, "R": 1}
LEGEND = [
    "0 incomplete", "1 negative", "2 benign", "3 probably benign", "4 suspicious",
    "5 highly suggestive of malignancy", "6 known biopsy-proven malignancy",
]  # fmt: skip


def said(reader, text, what):
    values = {side: getattr(breast, what) for side, breast in read_breasts(reader, text).items()}
    return {side: value for side, value in values.items() if value != getattr(Breast(), what)}


@pytest.mark.parametrize(
    "text",
    [
        "BI-RADS 1",
        "BI-RADS I",
        "BIRADS: 1",
        "birads1",
        "ACR BI-RADS® Category 1 (negative).",
        "Category 1: negative",
        "Assessment: BI-RADS 1 - Negative. Routine screening in 2 years.",
        "No mass, distortion or suspicious calcifications in either breast. BI-RADS 1.",
        "No mammographic evidence of malignancy, BI-RADS 1.",
        "Negative (BI-RADS 1).",
        "Negative BI-RADS 1",
        "No change from the prior exam, BI-RADS 1.",
        "Right breast: normal.\nLeft breast: normal.\nBI-RADS 1",
        "Left and right breast: BI-RADS 1.",
        "Left breast: BI-RADS 1.\nRight breast: BI-RADS 1.",
        "History: left pain.\nFindings: Both breasts are normal.\nImpression:\n1. BI-RADS 1.\n2. Rest.\n3. Return.",
        "Breast density: BI-RADS 3.\nAssessment: BI-RADS 1.",
        "Comparison: mammogram of 2019, BI-RADS 3.\nFindings: No mass.\nBI-RADS 1.",
        "Mamas sem nódulos ou microcalcificações suspeitas. Categoria BI-RADS 1.",
        "Mamografia bilateral. Ausência de nódulos.\nClassificação: BI-RADS® I",
    ],
)
def test_a_negative_report_holds_for_both_breasts(reader, text):
    assert read_breasts(reader, text) == {"L": Breast(1), "R": Breast(1)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Left breast: BI-RADS 1.", {"L": 1}),
        ("left BI-RADS 1, right BI-RADS 4", {"L": 1, "R": 4}),
        ("left BI-RADS 1 right BI-RADS 4", {"L": 1, "R": 4}),
        ("BI-RADS 1 on the left and BI-RADS 4 on the right.", {"L": 1, "R": 4}),
        ("BI-RADS 1 (left), BI-RADS 4 (right)", {"L": 1, "R": 4}),
        ("BI-RADS: right 1, left 4", {"L": 4, "R": 1}),
        ("BI-RADS right: 1 left: 4", {"L": 4, "R": 1}),
        ("Mass in the left breast, right breast BI-RADS 1.", {"R": 1}),
        ("Right breast: BI-RADS 4a.", {"R": 4}),
        ("Right breast: BI-RADS IVb.", {"R": 4}),
        ("L: BI-RADS 1", {"L": 1}),
        ("BI-RADS 1. The right breast could not be imaged.", {"L": 1}),
        ("Left breast: BI-RADS 0.", {"L": 0}),
        ("Left diagnostic mammogram. No mass. BI-RADS 1.", {"L": 1}),
        ("Technique: right CC and MLO views.\nFindings: No mass.\nBI-RADS 1.", {"R": 1}),
        ("History: right mastectomy.\nFindings: No mass.\nBI-RADS 1.", {"L": 1}),
        ("RIGHT BREAST\nNo mass.\nBI-RADS 1\n\nLEFT BREAST\nAn oval mass.\nBI-RADS 3", {"L": 3, "R": 1}),
        ("Right breast: BI-RADS 1. Left breast: BI-RADS 4.\n\nOverall: BI-RADS 4.", {"L": 4, "R": 1}),
        ("Right breast: a mass. Left breast: normal. BI-RADS 5.", {"R": 5}),
        ("Left breast: BI-RADS 4. Left breast: BI-RADS 1.", {"L": 4}),
        ("Left mammogram: BI-RADS 4.\n\nLeft ultrasound: BI-RADS 1.", {"L": 4}),
        ("Mama direita: BI-RADS 1. Mama esquerda: nódulo espiculado, BI-RADS 5.", {"L": 5, "R": 1}),
        ("Mamas densas, sem nódulos ou calcificações suspeitas.\nLeft breast: BI-RADS 1.", {"L": 1}),
    ],
)
def test_an_assessment_goes_to_its_own_breast(reader, text, expected):
    assert said(reader, text, "assessment") == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "No mass.",
        "ACR 1",
        "ACR category 1",
        "BI-RADS density 1",
        "Breast density: BI-RADS 1.",
        "Breast composition:\nBI-RADS 1",
        "The breasts are almost entirely fatty (BI-RADS 1).",
        "Densidade mamária: BI-RADS 1.",
        "The prior exam was BI-RADS 1.",
        "Previously BI-RADS 1.",
        "Stable, previously BI-RADS 1.",
        "The mammogram of 2021 was BI-RADS 1.",
        "Comparison: BI-RADS 1.",
        "Exame anterior: BI-RADS 1.",
        "BI-RADS 1-2",
        "BI-RADS 1 or 2",
        "BI-RADS 1?",
        "This is not BI-RADS 1.",
        "BI-RADS 10",
        "BI-RADS 5th edition",
        "Lung-RADS category 1",
        "Unilateral mammogram. BI-RADS 1.",
        "There is a spiculated mass. BI-RADS 1.",
        "Left breast: a spiculated mass. BI-RADS 1.",
        "Possible distortion in the right breast. The left is normal. BI-RADS 1.",
        "BI-RADS 1. BI-RADS 4.",
        "Keine Herdbefunde und kein Mikrokalk. Voruntersuchung BI-RADS 1.",
        ", ".join(f"BI-RADS {entry}" for entry in LEGEND),
        "\n".join(f"Category {entry}" for entry in LEGEND),
        "BI-RADS: " + "; ".join(LEGEND[1:]),
    ],
)
def test_nothing_is_said_in_doubt(reader, text):
    assert read_breasts(reader, text) == {}


@pytest.mark.parametrize("separator", ["\n", "\n\n", ". ", "; "])
def test_a_legend_changes_nothing(reader, separator):
    legend = separator.join(f"BI-RADS {entry}" for entry in LEGEND)
    assert said(reader, f"No mass. BI-RADS 1.\n{legend}", "assessment") == BOTH
    assert read_breasts(reader, f"Left breast: BI-RADS 4.\n{legend}") == {"L": Breast(4)}


@pytest.mark.parametrize(
    ("report", "addendum", "expected"),
    [
        ("BI-RADS 1.", "Left breast: BI-RADS 4.", {"L": 4}),
        ("Left breast: BI-RADS 1. Right breast: BI-RADS 1.", "Left breast: BI-RADS 4.", {"L": 4, "R": 1}),
        ("Left breast: BI-RADS 1. Right breast: BI-RADS 1.", "BI-RADS 4.", {}),
        ("Left breast: BI-RADS 1. Right breast: BI-RADS 1.", "There is a mass in the left breast.", {"R": 1}),
        ("BI-RADS 1.", "Compared with the prior exam, this is BI-RADS 4.", {}),
        ("Left breast: BI-RADS 1.", "The left is upgraded from BI-RADS 1 to BI-RADS 4.", {"L": 4}),
        ("Left breast: BI-RADS 1.", "The left is upgraded from BI-RADS 1 to 4.", {"L": 4}),
        ("Left breast: a mass, BI-RADS 0.", "Left breast: BI-RADS 1.", {"L": 1}),
        ("BI-RADS 0.", "BI-RADS 1.", BOTH),
        ("Left breast: BI-RADS 4.", "In 2019 the left breast was BI-RADS 1.", {"L": 4}),
        ("BI-RADS 1.", "The patient was told.", BOTH),
    ],
)
@pytest.mark.parametrize("joint", ["\n\n", " Addendum: ", "\nAddendum:\n", "\nADDENDUM 2024-03-01: "])
def test_an_addendum_overrules_the_report(reader, report, joint, addendum, expected):
    assert said(reader, report + joint + addendum, "assessment") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("There is a mass in the left breast.", {"L": 1}),
        ("No mass in the left breast.", {}),
        ("Possible mass in the left breast.", {}),
        ("There is a mass.", {}),
        ("History: mass in the left breast.\nFindings: Normal.", {}),
        ("The patient feels a palpable left breast mass.", {}),
        ("A mass in the left axilla.", {}),
        ("The left breast mass is no longer seen.", {}),
        ("A mass in the left breast, no mass in the right.", {"L": 1}),
        ("No masses in the right breast and a mass in the left breast.", {"L": 1}),
        ("A mass in the left breast. No other masses.", {"L": 1}),
        ("A mass in the left breast and a mass in the right breast.", BOTH),
        ("A 12 mm mass in the left breast. The mass is oval.", {"L": 1}),
        ("Findings: A 12 mm mass in the left breast.\nImpression: Left breast mass, 1.2 cm.", {"L": 1}),
        ("A mass in the left breast. Left breast mass, BI-RADS 4.", {"L": 1}),
        ("Masses in the left breast.", {"L": 2}),
        ("Bilateral masses.", {"L": 2, "R": 2}),
        ("A mass in the left breast. A second mass lies behind it. The right is normal.", {"L": 2}),
        ("Left breast: a mass in the upper outer quadrant and a mass in the lower inner quadrant.", {"L": 2}),
        ("Left breast mass at 2 o'clock, BI-RADS 4. Left breast mass at 9 o'clock, BI-RADS 3.", {"L": 2}),
        ("Left breast: a mass, BI-RADS 4.\nAddendum: there is no mass in the left breast.", {}),
        ("Nódulo irregular no QSE da mama direita. Mama esquerda sem nódulos.", {"R": 1}),
        ("Dois nódulos na mama esquerda.", {"L": 2}),
    ],
)
def test_masses_are_counted_by_breast(reader, text, expected):
    assert said(reader, text, "masses") == expected


@pytest.mark.parametrize(
    "text",
    [
        "There is an irregular mass with spiculated margins in the left breast. BI-RADS 5.",
        "Left breast: irregular, spiculated mass, not circumscribed. BI-RADS 5.",
        "Nódulo irregular, de margens espiculadas, na mama esquerda. BI-RADS 5.",
    ],
)
def test_a_single_mass_keeps_its_shape_and_margins(reader, text):
    assert read_breasts(reader, text) == {"L": Breast(5, 1, "", "irregular", "spiculated")}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Right breast pathology: malignant.", {"R": "malignant"}),
        ("Left breast pathology: benign.\nRight breast pathology: malignant.", {"L": "benign", "R": "malignant"}),
        ("Left breast, core biopsy:\n- Invasive ductal carcinoma, grade 2.", {"L": "malignant"}),
        ("Biopsy of the left breast mass showed a fibroadenoma, with no malignancy.", {"L": "benign"}),
        ("Biopsy: left benign, right malignant.", {"L": "benign", "R": "malignant"}),
        ("A mass in the left breast. The right is normal.\n\nPathology: DCIS.", {"L": "malignant"}),
        ("Left breast pathology: benign.\n\nLeft breast pathology: malignant.", {"L": "malignant"}),
        ("Biópsia da mama direita: carcinoma ductal invasivo.", {"R": "malignant"}),
        ("Left breast mass, probably benign.", {}),
        ("Left breast mass, suspicious for malignancy.", {}),
        ("Left breast mass, highly suggestive of malignancy, biopsy is recommended.", {}),
        ("Biopsy of the left breast to exclude malignancy.", {}),
        ("Left breast cytology: suspicious for carcinoma.", {}),
        ("Left breast biopsy: probably benign.", {}),
        ("Left breast biopsy: benign tissue with atypia.", {}),
        ("Left axillary node biopsy: metastatic carcinoma.", {}),
        ("History of biopsy-proven carcinoma of the left breast.", {}),
        ("Previous benign biopsy of the left breast.", {}),
        ("Benign left breast biopsy in 2015.", {}),
        ("A biopsy clip lies beside benign calcifications in the left breast.", {}),
        ("Pathology: malignant.", {}),
        ("Nódulo provavelmente benigno na mama direita, sugere-se biópsia.", {}),
    ],
)
def test_only_a_stated_biopsy_result_is_pathology(reader, text, expected):
    assert said(reader, text, "pathology") == expected


@pytest.mark.parametrize(
    ("terms", "cell", "expected"),
    [
        (shape_terms, "irregular-architectural_distortion", "irregular, architectural distortion"),
        (shape_terms, "LOBULATED-LYMPH_NODE", "lobulated, lymph node"),
        (shape_terms, "asymmetric_breast_tissue-focal_asymmetric_density", "asymmetry, focal asymmetry"),
        (shape_terms, "round (ask Mrs Smith)", "round"),
        (shape_terms, "ovalado", "oval"),
        (shape_terms, "spiculated", ""),
        (margin_terms, "ill_defined-spiculated", "ill-defined, spiculated"),
        (margin_terms, "circumscribed-obscured-microlobulated", "circumscribed, obscured, microlobulated"),
        (margin_terms, "N/A", ""),
    ],
)
def test_a_cell_becomes_terminology_names(reader, terms, cell, expected):
    assert terms(reader, cell) == expected
    assert terms(reader, expected) == expected


PIECES = "left right breast BI-RADS 1 2 4 mass no biopsy benign Addendum History and is , . : ( ) ?"


@given(st.lists(st.sampled_from([*PIECES.split(), "\n", "\n\n"]), max_size=30))
def test_no_breast_is_both_negative_and_with_a_mass(reader, pieces):
    for breast in read_breasts(reader, " ".join(pieces)).values():
        assert not (breast.assessment == 1 and breast.masses)
