import textwrap
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.errors import UnusableError
from likecase.text.parsing.parser import MAX_CHARACTERS
from likecase.text.reading import joined

EFFUSION, NODULE = "pleural effusion", "lung nodule"


def affirmed(reader, text):
    reading = reader.read(text)
    return {*reading.findings, *reading.diagnoses}


@pytest.mark.parametrize(
    "text",
    [
        "No effusion.",
        "No evidence of pleural effusion, pneumothorax or consolidation.",
        "No focal consolidation, large effusion, or pneumothorax is seen.",
        "There is no effusion, emphysema or nodule, and the heart is not enlarged.",
        "Neither emphysema nor fibrosis.",
        "The lungs are free of nodules and masses.",
        "Negative for pulmonary embolism.",
        "Honeycombing, reticulation and bronchiectasis were not identified.",
        "A pneumothorax isn't seen.",
        "Effusion is absent.",
        "Pleural effusion: none.",
        "Pneumothorax: no",
        "Pneumothorax:\nNegative",
        "Lymph nodes: No enlarged nodes.",
        "The lymph nodes are normal.",
        "Lymph nodes are not enlarged.",
        "The bronchial wall thickness is within normal limits.",
        "The effusion has resolved.",
        "The nodule, seen last year, is no longer visible.",
        "Interval resolution of the consolidation.",
        "Pneumonia has been ruled out.",
        "Rule out sarcoidosis.",
        "R/O sarcoidosis",
        "Sarcoidosis?",
        "?sarcoidosis",
        "Possible pneumonia.",
        "Pneumonia is less likely.",
        "No change to suggest pneumonia.",
        "CT for lung cancer screening.",
        "Sem alterações no parênquima sugestivas de pneumonia.",
        "Tuberculosis cannot be excluded.",
        "This may represent sarcoidosis or lymphoma.",
        "History of lung cancer.",
        "HISTORY: Sarcoidosis.\nKnown emphysema.\nFINDINGS: The lungs are clear.",
        "Clinical history\nSarcoidosis. Emphysema.\nFindings\nThe lungs are clear.",
        "Indication:\n- sarcoidosis\n- emphysema\n\nThe lungs are clear.",
        "Technique: pulmonary embolism protocol. The lungs are clear.",
        "Contrast injection was uneventful.",
        "Sem derrame pleural, pneumotórax ou consolidações.",
        "Não se observam nódulos nem massas.",
        "Ausência de faveolamento.",
        "Derrame pleural ausente.",
        "Não há sinais de enfisema.",
        "Coração de dimensões normais.",
        "Não se pode excluir tuberculose.",
        "Sarcoidose a esclarecer.",
        "Indicação: sarcoidose.\nAchados: Pulmões sem alterações.",
        "No se observa derrame pleural ni enfisema en el pulmón.",
        "Kein Emphysem und kein Pneumothorax.",
    ],
)
def test_what_is_denied_doubted_past_or_foreign_is_no_finding(reader, text):
    assert affirmed(reader, text) == set()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No pneumothorax, but a small effusion.", {EFFUSION}),
        ("No pneumothorax; effusion.", {EFFUSION}),
        ("No pneumothorax, small left effusion.", {EFFUSION}),
        ("No pneumothorax, there is an effusion.", {EFFUSION}),
        ("No pneumothorax is seen and an effusion is present.", {EFFUSION}),
        ("There is an effusion and no pneumothorax.", {EFFUSION}),
        ("An effusion is seen, pneumothorax is not seen.", {EFFUSION}),
        ("Small effusion, pneumothorax not seen.", {EFFUSION}),
        ("No abnormality apart from emphysema.", {"emphysema"}),
        ("Apart from emphysema, the lungs are normal.", {"emphysema"}),
        ("Effusion\nNo pneumothorax\nEmphysema", {EFFUSION, "emphysema"}),
        ("effusion\nno pneumothorax\nemphysema", {EFFUSION, "emphysema"}),
        ("No change in the lung nodule.", {NODULE}),
        ("No significant interval change in the effusion.", {EFFUSION}),
        ("The effusion has not resolved.", {EFFUSION}),
        ("The effusion has partially resolved.", {EFFUSION}),
        ("The effusion is resolving.", {EFFUSION}),
        ("A lung nodule that was not seen on the prior study.", {NODULE}),
        ("A non-calcified lung nodule.", {NODULE}),
        ("A lung nodule without cavitation, and emphysema.", {NODULE, "emphysema"}),
        ("CT without contrast shows emphysema.", {"emphysema"}),
        ("A lung nodule, suspicious for malignancy.", {NODULE}),
        ("A lung nodule (metastasis?) and emphysema.", {NODULE, "emphysema"}),
        ("Findings consistent with sarcoidosis.", {"sarcoidosis"}),
        ("Indication: sarcoidosis. There is an effusion.", {EFFUSION}),
        ("History: sarcoidosis. Emphysema.\nThere is an effusion.\nImpression: Normal heart.", {EFFUSION}),
        ("History: sarcoidosis Findings: effusion", {EFFUSION}),
        ("Heart size is increased.", {"cardiomegaly"}),
        ("The heart is normal in size and the liver is enlarged.", {"hepatomegaly"}),
        ("Lymph nodes in the mediastinum and both hila were enlarged.", {"lymphadenopathy", "lymph node"}),
        ("Small mediastinal lymph nodes, not pathologically enlarged.", {"lymph node"}),
        ("Pleural and pericardial effusions.", {EFFUSION, "pericardial effusion"}),
        ("Fluid surrounds the heart.", {"pericardial effusion"}),
        ("The aorta and the coronary arteries are calcified.", {"arterial calcification", "coronary calcification"}),
        ("The lungs are clear. A nodule in the thyroid.", {"thyroid nodule"}),
        ("The lungs are well inflated. There is a 4.5 mm nodule.", {NODULE}),
        ("spiculated mass", {"spiculated", "mass"}),
        ("honeycombing", {"honeycombing"}),
        ("LAM", {"lymphangioleiomyomatosis"}),
        ("Langherans", {"Langerhans cell histiocytosis"}),
        ("emphisema, atelactasis and a pleural efffusion", {"emphysema", "atelectasis", EFFUSION}),
        ("Sem pneumotórax, mas com derrame pleural livre.", {EFFUSION}),
        ("Não há pneumotórax, observando-se enfisema.", {"emphysema"}),
        ("Nódulo não calcificado no lobo superior e enfisema.", {NODULE, "emphysema"}),
    ],
)
def test_what_is_affirmed_is_found(reader, text, expected):
    assert affirmed(reader, text) == expected


@pytest.mark.parametrize(
    ("english", "portuguese"),
    [
        (
            "Honeycombing and traction bronchiectasis, typical of UIP.",
            "Faveolamento e bronquiectasias de tração, típicos de PIU.",
        ),
        (
            "Ground-glass opacities in the lungs. No effusion.",
            "Opacidades em vidro despolido nos pulmões. Sem derrame.",
        ),
        ("Nonspecific interstitial pneumonia.", "Pneumonia intersticial não específica."),
        ("Thickened interlobular septa and consolidations.", "Espessamento dos septos interlobulares e consolidações."),
        (
            "The heart is enlarged. Calcified coronary arteries.",
            "Área cardíaca aumentada. Calcificações das coronárias.",
        ),
        ("A spiculated mass in the left breast.", "Nódulo espiculado na mama esquerda."),
    ],
)
def test_a_concept_is_one_term_in_both_languages(reader, english, portuguese):
    assert affirmed(reader, english) == affirmed(reader, portuguese) != set()


REPORT = (
    "Indication: sarcoidosis.\n\nFindings: There is no evidence of pleural effusion, pneumothorax or consolidation in "
    "either lung. Honeycombing is seen at both bases. The size of the heart is increased. Emphysema was not seen."
)


@pytest.mark.parametrize("width", [20, 30, 45, 64, 80])
def test_wrapped_lines_read_the_same(reader, width):
    wrapped = "\r\n".join(textwrap.fill(line, width) for line in REPORT.split("\n"))
    assert affirmed(reader, wrapped) == {"honeycombing", "cardiomegaly"}


@pytest.mark.parametrize("width", [20, 30, 45, 64, 80])
@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_wrapped_lines_of_one_case_read_the_same(reader, width, case):
    wrapped = "\n".join(textwrap.fill(line, width) for line in case(REPORT).split("\n"))
    assert affirmed(reader, wrapped) == {"honeycombing", "cardiomegaly"}


def test_accents_may_be_missing_or_decomposed(reader):
    text = "Não há pneumotórax. Consolidações e nódulos no pulmão."
    assert reader.read(unicodedata.normalize("NFD", text)) == reader.read(text)
    assert reader.read("NAO HA PNEUMOTORAX. CONSOLIDACOES E NODULOS NO PULMAO.") == reader.read(text)


def test_findings_and_diagnoses_are_kept_apart(reader):
    reading = reader.read("Ground glass in the lungs, in keeping with silicosis.")
    assert reading.findings == ("ground-glass opacity", "lung opacity")
    assert reading.diagnoses == ("silicosis", "pneumoconiosis")


def test_chinese_is_read_in_pairs_of_characters(reader):
    assert reader.read("肺结节，右，CT值").stems == ("肺结", "结节", "右", "ct", "值")


def test_a_patients_reports_join(reader):
    reading = joined(map(reader.read, ["Emphysema.", "No emphysema.", "Emphysema and an effusion."]))
    assert reading.findings == ("emphysema", EFFUSION)
    assert reading.stems.count("emphysema") == 3


def test_a_report_past_the_limit_is_refused(reader):
    assert reader.read(" " * (MAX_CHARACTERS - 9) + "emphysema").findings == ("emphysema",)
    with pytest.raises(UnusableError, match="500,000 characters"):
        reader.read("a" * (MAX_CHARACTERS + 1))


PIECES = "no not seen is and or but without nodule heart enlarged History Findings Smith sem 肺 3 , . : ; ( ) ?"


@given(st.lists(st.sampled_from([*PIECES.split(), "\n"]) | st.text(max_size=8), max_size=40))
def test_only_the_terminologys_names_are_shown(reader, pieces):
    assert affirmed(reader, " ".join(pieces)) <= reader.terminology.kinds.keys()
