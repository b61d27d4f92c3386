"""What whole reports teach. Each expectation is "left | right"."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.cases import Code
from likecase.text.content import read_content
from likecase.text.records import Reason

MASS = "Left breast: 18 mm irregular mass in the upper outer quadrant. BI-RADS 4C."
LEGEND = [
    "0 incomplete", "1 negative", "2 benign", "3 probably benign", "4 suspicious",
    "5 highly suggestive of malignancy", "6 known biopsy-proven malignancy",
]  # fmt: skip


def taught(reader, text, about=()):
    breasts = read_content(reader, text, about).breasts
    return " | ".join(f"{breasts[side].teaches or 'none'} {breasts[side].pathology}".strip() for side in "LR")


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
        "The breasts are extremely dense, which lowers the sensitivity for masses. No finding. BI-RADS 1.",
        "Dense tissue can hide a small cancer or nodule. BI-RADS 1. Supplemental ultrasound may be considered.",
        "BI-RADS 1.\nA lump or mass that can be felt needs a doctor's opinion, whatever the mammogram shows.",
        "Normal lymph nodes in the left axilla. Both breasts are unremarkable. BI-RADS 1.",
        "Masses: none\nCalcifications: -\nDistortion: N/A\nAsymmetry - no\nBI-RADS: 1",
        "Mass: [ ] yes [x] no\nDistortion: yes [ ] no [x]\n[ ] BI-RADS 4 [x] BI-RADS 1",
        "Vascular calcifications in both breasts. BI-RADS 1.",
        "MAMMOGRAM: No mass.\nULTRASOUND: No abnormality.\nBI-RADS 1",
        "Recalled from screening for a possible left mass. It effaces on spot views. Both breasts: BI-RADS 1.",
        "Mamas sem nódulos ou microcalcificações suspeitas. Categoria BI-RADS 1.",
        "Mamografia bilateral. Ausência de nódulos.\nClassificação: BI-RADS® I",
        "Mamas densas, o que pode ocultar nódulos. Em ambas as mamas não foram observados nódulos. BI-RADS 1.",
        "Mamografía bilateral. No nódulos, asimetrías ni microcalcificaciones. Ganglios axilares normales. BI-RADS 1.",
        "Patrón denso que puede enmascarar lesiones. Nódulos de aspecto ganglionar en ambas axilas. BI-RADS 1.",
    ],
)
def test_a_negative_report_gives_normals_on_both_sides(reader, text):
    assert taught(reader, text) == "normal | normal"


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
        (
            "Left breast:\nno mass.\nOpinion: normal (birads 1).\n\nRight breast:\na mass.\nOpinion: birads 4.",
            {"L": 1, "R": 4},
        ),
        ("Right breast: BI-RADS 1. Left breast: BI-RADS 4.\n\nOverall: BI-RADS 4.", {"L": 4, "R": 1}),
        ("Right breast: a mass. Left breast: normal. BI-RADS 5.", {"R": 5}),
        ("Left breast: BI-RADS 4. Left breast: BI-RADS 1.", {"L": 4}),
        ("Left mammogram: BI-RADS 4.\n\nLeft ultrasound: BI-RADS 1.", {"L": 4}),
        ("Mama direita: BI-RADS 1. Mama esquerda: nódulo espiculado, BI-RADS 5.", {"L": 5, "R": 1}),
        ("Mamas densas, sem nódulos ou calcificações suspeitas.\nLeft breast: BI-RADS 1.", {"L": 1}),
        ("Mamografía. MD: BI-RADS 1. MI: BI-RADS 3.", {"L": 3, "R": 1}),
    ],
)
def test_an_assessment_goes_to_its_own_breast(reader, text, expected):
    assert assessed(reader, text) == expected


def assessed(reader, text):
    breasts = read_content(reader, text).breasts
    assert all((breast.teaches == "normal") == (breast.assessment == 1) for breast in breasts.values())
    return {side: breast.assessment for side, breast in breasts.items() if breast.assessment is not None}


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
        "Estudio previo informado como BI-RADS 1.",
        "BI-RADS 1-2",
        "BI-RADS 1 or 2",
        "BI-RADS 1?",
        "This is not BI-RADS 1.",
        "BI-RADS 10",
        "BI-RADS 5th edition",
        "Lung-RADS category 1",
        "Unilateral mammogram. BI-RADS 1.",
        "There is a spiculated mass. BI-RADS 1.",
        "BI-RADS 1. There is a spiculated mass.",
        "Left breast: a spiculated mass. BI-RADS 1.",
        "Possible distortion in the right breast. The left is normal. BI-RADS 1.",
        "BI-RADS 1. BI-RADS 4.",
        "Left breast: a mass, BI-RADS 4.\n\nBI-RADS 1.",
        "BREAST ULTRASOUND\nBoth breasts are normal.\nBI-RADS 1",
        "Resonancia magnética de mamas.\nSin realces.\nConclusión: BI-RADS 1.",
        "No solid or cystic mass in either breast. BI-RADS 1.",
        "Keine Herdbefunde und kein Mikrokalk. Voruntersuchung BI-RADS 1.",
        ", ".join(f"BI-RADS {entry}" for entry in LEGEND),
        "\n".join(f"Category {entry}" for entry in LEGEND),
        "BI-RADS: " + "; ".join(LEGEND[1:]),
    ],
)
def test_no_normals_are_given_in_doubt(reader, text):
    assert "normal" not in taught(reader, text)


@pytest.mark.parametrize("separator", ["\n", "\n\n", ". ", "; "])
def test_a_legend_changes_nothing(reader, separator):
    legend = separator.join(f"BI-RADS {entry}" for entry in LEGEND)
    assert taught(reader, f"No mass. BI-RADS 1.\n{legend}") == "normal | normal"
    assert taught(reader, f"{MASS}\n{legend}") == "mass | none"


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
        ("BI-RADS 0.", "BI-RADS 1.", {"L": 1, "R": 1}),
        ("Left breast: BI-RADS 4.", "In 2019 the left breast was BI-RADS 1.", {"L": 4}),
        ("BI-RADS 1.", "The patient was told.", {"L": 1, "R": 1}),
        ("BI-RADS 1.", "The referring doctor's name was wrong.", {"L": 1, "R": 1}),
        ("BI-RADS 1.", "This report is another patient's: the wrong patient was selected.", {}),
    ],
)
@pytest.mark.parametrize("joint", [" Addendum: ", "\nAddendum:\n", "\nADDENDUM 2024-03-01: "])
def test_an_addendum_overrules_the_report(reader, report, joint, addendum, expected):
    assert assessed(reader, report + joint + addendum) == expected


@pytest.mark.parametrize(
    "text",
    [
        "There is a mass in the left breast.",
        "A mass in the left breast, no mass in the right.",
        "No masses in the right breast and a mass in the left breast.",
        "A mass in the left breast. No other masses.",
        "A 12 mm mass in the left breast. The mass is oval.",
        "Findings: A 12 mm mass in the left breast.\nImpression: Left breast mass, 1.2 cm.",
        "A mass in the left breast. Left breast mass, BI-RADS 4.",
        "Findings: A 12 mm oval mass at 2 o'clock.\nImpression: Left breast mass. BI-RADS 4A.",
        "Left mammogram.\nThere is a 9 mm round mass. BI-RADS 3.",
        "Bilateral mammogram shows a 9 mm mass in the left breast.",
        "Left breast: a spiculated mass with skin retraction and associated pleomorphic calcifications.",
        "A 20 mm mass in the left breast with enlarged right axillary nodes.",
        "A mass in the left breast. Scattered benign calcifications in both breasts.",
        "A 10 mm oval mass in the left breast, not seen on the prior mammogram.",
        "Mammogram: a 14 mm mass at 2:00 in the left breast.\nUltrasound: a 12 mm hypoechoic mass, left 2 o'clock.",
        "At the palpable lump in the left breast there is an irregular 21 mm mass, 5 cm from the nipple.",
        "A possible mass was seen in the left breast. Spot views confirm a 9 mm spiculated mass. BI-RADS 4.",
        "A left breast mass of 11 mm. It is most likely a fibroadenoma. BI-RADS 3.",
        "LT BREAST: 8MM OVAL MASS UOQ, NEW\nRT BREAST: NEG\nBIRADS 0",
        "Nódulo irregular no QSE da mama esquerda. Mama direita sem nódulos.",
        "En la mama izquierda, a las 3, se identifica una masa de 2 cm; no se observan microcalcificaciones.",
        "Nódulo de 12 mm en mama izquierda, en la mama derecha no se observan nódulos.",
    ],
)
def test_a_single_mass_is_taught(reader, text):
    assert taught(reader, text) == "mass | none"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("No mass in the left breast.", Reason.NO_ASSESSMENT),
        ("History: mass in the left breast.\nFindings: Normal. BI-RADS 2.", Reason.NOT_NEGATIVE),
        ("A mass in the left axilla. BI-RADS 4.", Reason.NOT_NEGATIVE),
        ("Left breast: a 9 mm nodule, in the axilla. BI-RADS 2.", Reason.NOT_NEGATIVE),
        ("Left breast: a 5 mm oval mass, consistent with an intramammary node. BI-RADS 2.", Reason.NOT_NEGATIVE),
        ("Nódulo de 5 mm en mama izquierda que corresponde a un nevo cutáneo. BI-RADS 2.", Reason.NOT_NEGATIVE),
        ("Possible mass in the left breast.", Reason.DOUBTED_MASS),
        ("Mass versus asymmetry in the left breast.", Reason.DOUBTED_MASS),
        ("A mass in the left breast cannot be excluded.", Reason.DOUBTED_MASS),
        ("Mammogram. There is a mass.", Reason.SIDE_UNCLEAR),
        ("There is a 12 mm mass at 2 o'clock. The left breast is normal.", Reason.SIDE_UNCLEAR),
        ("Left lumpectomy scar. A 9 mm mass in the contralateral breast.", Reason.SIDE_UNCLEAR),
        ("There is a palpable left breast mass.", Reason.NOT_ON_MAMMOGRAM),
        ("Negative mammogram. A 7 mm hypoechoic mass in the left breast.", Reason.NOT_ON_MAMMOGRAM),
        ("A 7 mm mass in the left breast. It is not visible on the mammogram.", Reason.NOT_ON_MAMMOGRAM),
        ("Nódulo de 7 mm na mama esquerda, sem tradução mamográfica.", Reason.NOT_ON_MAMMOGRAM),
        ("BREAST MRI\nA 9 mm mass in the left breast.", Reason.NOT_MAMMOGRAM),
        ("CT CHEST\nA 15 mm mass in the left breast.", Reason.NOT_BREAST),
        ("The left breast mass is no longer seen.", Reason.MASS_GONE),
        ("The mass in the left breast has been excised.", Reason.MASS_GONE),
        ("Screening showed a left breast mass. On spot views this is overlapping tissue.", Reason.MASS_GONE),
        ("El nódulo de la mama izquierda, observado en 2020, ya no se visualiza.", Reason.MASS_GONE),
        ("Masses in the left breast.", Reason.SEVERAL_MASSES),
        ("Bilateral breast masses.", Reason.SEVERAL_MASSES),
        ("A mass in the left breast. A second mass lies behind it. The right is normal.", Reason.SEVERAL_MASSES),
        (
            "Left breast: a mass in the upper outer quadrant and a mass in the lower inner quadrant.",
            Reason.SEVERAL_MASSES,
        ),
        ("Left breast mass at 2 o'clock, BI-RADS 4. Left breast mass at 9 o'clock, BI-RADS 3.", Reason.SEVERAL_MASSES),
        ("Left breast: a 12 mm oval mass. An 8 mm round mass lies behind it.", Reason.SEVERAL_MASSES),
        ("Dois nódulos na mama esquerda.", Reason.SEVERAL_MASSES),
        ("Left breast: a 12 mm mass. Grouped calcifications in the lower inner quadrant.", Reason.OTHER_FINDING),
        ("Left breast: a 12 mm mass and a separate area of distortion.", Reason.OTHER_FINDING),
        ("Left breast: a 12 mm mass.\nImpression: No mass in the left breast.", Reason.CONTRADICTION),
        (f"{MASS}\nAddendum: the mass is in the right breast.", Reason.CORRECTED),
        (f"{MASS}\nAddendum: 'left' should read 'right' throughout.", Reason.CORRECTED),
        ("Nódulo na mama esquerda.\nErrata: onde se lê esquerda, leia-se direita.", Reason.CORRECTED),
        ("Nódulo en mama izquierda.\nAdenda: donde dice izquierda debe decir derecha.", Reason.CORRECTED),
        ("Linke Brust: ein Herdbefund und kein Mikrokalk.", Reason.UNKNOWN_LANGUAGE),
    ],
)
def test_a_mass_in_doubt_teaches_nothing_and_says_why(reader, text, reason):
    assert taught(reader, text) == "none | none"
    assert read_content(reader, text).breasts["L"].reason == reason


@pytest.mark.parametrize(
    ("addendum", "pathology"),
    [
        ("Core biopsy: invasive lobular carcinoma.", "malignant"),
        (
            "Ultrasound-guided biopsy was performed on March 4, 2026. It shows IDC, grade 2. Surgery is advised.",
            "malignant",
        ),
        ("Left breast biopsy: fibroadenoma, concordant. Right breast biopsy: DCIS.", "benign"),
        ("Left breast biopsy: fibroadenoma; left axillary node: reactive.", "benign"),
        ("Biopsy of the left 2 o'clock mass: B2, fibrocystic change, no atypia or malignancy.", "benign"),
        ("Core biopsy: benign.\nAddendum: excision: invasive ductal carcinoma.", "malignant"),
    ],
)
def test_a_biopsy_result_goes_to_its_mass(reader, addendum, pathology):
    assert taught(reader, f"{MASS}\nAddendum: {addendum}") == f"mass {pathology} | none"


@pytest.mark.parametrize(
    ("addendum", "reason"),
    [
        ("Left axillary node biopsy: metastatic carcinoma.", None),
        ("Punch biopsy of the skin of the left breast: basal cell carcinoma.", None),
        ("Left kidney biopsy: carcinoma.", None),
        ("Biopsy is recommended to exclude malignancy.", None),
        ("Biopsy was performed. Pathology is pending.", None),
        ("Right breast biopsy: carcinoma.", None),
        ("Biopsy of the left breast calcifications: DCIS.", Reason.OTHER_TARGET),
        ("Biopsy of a left breast mass in the lower inner quadrant: carcinoma.", Reason.OTHER_TARGET),
        ("Core biopsy: fibrocystic change. This is not concordant.", Reason.DISCORDANT),
        ("Core biopsy: benign tissue. Repeat biopsy is recommended.", Reason.UNCERTAIN_RESULT),
        ("Cytology: suspicious for carcinoma.", Reason.UNCERTAIN_RESULT),
        ("Core biopsy: benign tissue with atypia.", Reason.HIGH_RISK),
        ("Core biopsy: lobular carcinoma in situ.", Reason.HIGH_RISK),
        ("A left breast biopsy in 2015 was benign.", Reason.EARLIER_BIOPSY),
        ("The previous biopsy showed a fibroadenoma.", Reason.EARLIER_BIOPSY),
    ],
)
def test_any_other_result_gives_no_pathology(reader, addendum, reason):
    left = read_content(reader, f"{MASS}\nAddendum: {addendum}").breasts["L"]
    assert (left.pathology, left.pathology_reason) == ("", reason)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Right breast pathology: malignant.", "none | none malignant"),
        ("Left breast pathology: benign.\nRight breast pathology: malignant.", "none benign | none malignant"),
        ("Left breast, core biopsy:\n- Invasive ductal carcinoma, grade 2.", "none malignant | none"),
        ("Biopsy of the left breast mass showed a fibroadenoma, with no malignancy.", "none benign | none"),
        ("Breast biopsy: left benign, right malignant.", "none benign | none malignant"),
        (
            "SPECIMEN: Left breast, 10:00, core.\nGROSS: Cassettes B1-B5.\nDIAGNOSIS: Fibroadenoma.",
            "none benign | none",
        ),
        ("A mass in the left breast. The right is normal.\n\nPathology: DCIS.", "mass malignant | none"),
        ("Left breast: a 20 mm mass, biopsy-proven carcinoma. BI-RADS 6.", "mass malignant | none"),
        ("Left breast: a mass. BI-RADS 5.\nAddendum: core biopsy: benign breast tissue.", "mass | none"),
        ("Biópsia da mama direita: carcinoma ductal invasivo.", "none | none malignant"),
        ("BAG de nódulo de mama izquierda: fibroadenoma, sin atipia.", "none benign | none"),
        (
            "Specimens: A) left breast core; B) right breast core.\nDiagnosis: A) fibroadenoma. B) carcinoma.",
            "none | none",
        ),
        ("Left breast mass, probably benign.", "mass | none"),
        ("Left breast mass, highly suggestive of malignancy, biopsy is recommended.", "mass | none"),
        ("Left breast mass consistent with a fibroadenoma; biopsy could be performed.", "mass | none"),
        ("Nódulo provavelmente benigno na mama direita, sugere-se biópsia.", "none | mass"),
        ("Biopsy of the left breast to exclude malignancy.", "none | none"),
        ("Left breast biopsy: probably benign.", "none | none"),
        ("History of biopsy-proven carcinoma of the left breast.", "none | none"),
        ("Previous benign biopsy of the left breast.", "none | none"),
        ("Benign left breast biopsy in 2015.", "none | none"),
        ("A biopsy clip lies beside benign calcifications in the left breast.", "none | none"),
        ("Pathology: malignant.", "none | none"),
        ("Left forearm skin, shave biopsy: benign nevus.", "none | none"),
        ("Left adnexa, biopsy: serous carcinoma.", "none | none"),
        ("History: left breast cancer.\nLeft lung biopsy: carcinoma, consistent with a breast primary.", "none | none"),
        ("Biopsia de riñón izquierdo: carcinoma de células claras.", "none | none"),
    ],
)
def test_only_a_stated_result_of_the_breast_is_pathology(reader, text, expected):
    assert taught(reader, text) == expected


@pytest.mark.parametrize(
    ("text", "codes", "expected"),
    [
        ("Left: a 12 mm mass.", [], "none | none"),
        ("Left: a 12 mm mass.", [Code(meaning="MAMOGRAFÍA BILATERAL")], "mass | none"),
        ("Left: a 12 mm mass.", [Code("MG", "DCM")], "mass | none"),
        ("Both breasts are normal. BI-RADS 1.", [Code("RUS", "HL70074")], "none | none"),
        ("Both breasts are normal. BI-RADS 1.", [Code(meaning="MR Breast bilateral")], "none | none"),
        ("Left, core biopsy: carcinoma.", [Code(meaning="US guided breast biopsy")], "none malignant | none"),
        ("Left, core biopsy: ductal carcinoma.", [Code(meaning="Pancreas biopsy")], "none | none"),
    ],
)
def test_codes_say_what_a_report_is_about(reader, text, codes, expected):
    assert taught(reader, text, codes) == expected


def test_the_listed_wordings_are_read_rightly(reader, data):
    with (data / "wordings.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        reading, sides = reader.read(row["report"]), taught(reader, row["report"]).split(" | ")
        affirmed = {*reading.findings, *reading.diagnoses}
        assert all(want in ("", got) for want, got in zip((row["left"], row["right"]), sides, strict=True)), row
        assert set(filter(None, row["affirms"].split(";"))) <= affirmed, row
        assert affirmed.isdisjoint(row["never"].split(";")), row


PIECES = "left right breast BI-RADS 1 2 4 mass no biopsy benign Addendum History and is mm x with or , . : ( ) ? ; -"


@given(
    st.lists(st.sampled_from([*PIECES.split(), "\n", "\n\n", "o'clock", "not seen", "ultrasound", "[ ]"]), max_size=30)
)
def test_each_breast_teaches_one_thing_or_says_why_not(reader, pieces):
    text = " ".join(pieces)
    content = read_content(reader, text)
    for breast in content.breasts.values():
        assert (breast.teaches is None) == (breast.reason is not None)
        assert (breast.teaches == "mass") <= (breast.mass is not None and breast.assessment != 1)
    for record in (*content.findings, *content.biopsies):
        assert text[slice(*record.sentence)].strip()
