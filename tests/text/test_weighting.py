import csv
import io
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.evaluation.findings import Truth
from likecase.settings import TextSettings
from likecase.text.weighting import TextModel, matrix

VARIANTS = get_args(TextSettings.model_fields["variant"].annotation)
LIBRARY = [
    "No honeycombing, effusion or emphysema in the lungs.",
    "Honeycombing at the lung bases. No effusion.",
    "A pleural effusion on the left. Situs inversus.",
    "A spiculated mass in the left breast.",
    "A circumscribed oval mass in the right breast.",
    "右肺上叶有结节",
    "左侧胸腔积液",
    "Ausgedehnte Verschattung der Lunge und kein Erguss.",
]


def similarities(reader, query, texts=LIBRARY, variant="findings"):
    model = TextModel.fit(map(reader.read, texts), variant)
    rows = matrix(model.vector(reader.read(text)) for text in [query, *texts]).toarray()
    return rows[1:] @ rows[0]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("honeycombing", 1),
        ("Faveolamento nas bases.", 1),
        ("spiculated mass", 3),
        ("oval mass", 4),
        ("situs inversus", 2),
        ("There is no pneumothorax.", 0),
        ("肺结节", 5),
        ("胸腔有积液", 6),
        ("Verschattung", 7),
    ],
)
def test_a_query_finds_the_report_that_affirms_it(reader, query, best):
    scores = similarities(reader, query)
    assert scores[best] > np.delete(scores, best).max()


def test_a_denied_finding_matches_in_plain_tf_idf_only(reader):
    assert similarities(reader, "emphysema")[0] == 0
    assert similarities(reader, "emphysema", variant="text1")[0] > 0


def test_a_doubted_finding_matches_less_than_an_affirmed_one(reader):
    sure, doubted = similarities(reader, "emphysema", ["Effusion and emphysema.", "Effusion, possible emphysema."])
    assert sure > doubted > 0


def test_text1_is_tf_idf(reader):
    model = TextModel.fit(map(reader.read, ["red", "red", "red blue"]), "text1")
    expected = np.array([2 * np.log(5 / 4), np.log(5 / 2)])
    assert sorted(model.vector(reader.read("red red blue"))[1]) == pytest.approx(expected / np.linalg.norm(expected))


def test_text2_drops_irrelevant_words_and_text3_weighs_classes(reader):
    reading = reader.read("sarcoidosis with honeycombing in the lung, mild")
    text2, text3 = (np.sort(TextModel.fit([], variant).vector(reading)[1]) for variant in ("text2", "text3"))
    assert text2 == pytest.approx([0.5] * 4)
    assert text3 / text3[1] == pytest.approx([0.5, 1, 1.5, 2])


@pytest.mark.parametrize("variant", VARIANTS)
def test_only_text4_to_text7_reach_words_that_occur_together(reader, variant):
    scores = similarities(reader, "red", ["blue", "green", "red blue", "red blue"], variant)
    assert (scores[0] > 0) == (variant in ("text4", "text5", "text6", "text7"))
    assert scores[1] == 0


def test_text5_prefers_the_nearer_word(reader):
    texts = ["near", "far", "red near one1 two2 far"]
    near, far, _ = similarities(reader, "red", texts, "text5")
    assert near > far


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("texts", [[], [""], LIBRARY])
def test_a_model_is_stored_without_pickle_and_counts_unseen_terms(reader, variant, texts):
    model, file = TextModel.fit(map(reader.read, texts), variant), io.BytesIO()
    np.savez(file, **model.arrays())
    file.seek(0)
    reading = reader.read("Honeycombing and bronchiectasis, with zebra stripes.")
    terms, weights = TextModel.from_arrays(np.load(file, allow_pickle=False)).vector(reading)
    assert len(terms) >= 2
    np.testing.assert_array_equal([terms, weights], model.vector(reading))


def test_term_numbers_are_stable(reader):
    assert TextModel.fit([], "findings").vector(reader.read("honeycombing"))[0].tolist() == [549314826]


@given(st.sampled_from(VARIANTS), st.text() | st.sampled_from(LIBRARY))
def test_a_vector_is_sorted_and_of_unit_length_or_empty(reader, variant, text):
    terms, weights = TextModel.fit(map(reader.read, LIBRARY), variant).vector(reader.read(text))
    assert (terms.dtype, weights.dtype) == (np.uint32, np.float32)
    assert terms.tolist() == sorted(set(terms.tolist()))
    assert (weights > 0).all()
    assert len(terms) == 0 or np.linalg.norm(weights) == pytest.approx(1, abs=1e-5)


def test_a_long_text_of_distinct_words_keeps_a_vector(reader):
    text = "".join(chr(0x4E00 + n) for n in range(10_000))
    assert len(TextModel.fit([], "findings").vector(reader.read(text))[0]) == 256


def scores(reader, folder, table, column="report", variant="findings"):
    def rows(name):
        with (folder / name).open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    readings = [reader.read(row[column]) for row in rows(table)]
    patients = [row["patient"] for row in rows("exams.csv" if folder.name == "chest-slices" else table)]
    truth = Truth([set(row["findings"].split(";")) - {"", "none"} for row in rows("truth.csv")], patients)
    vectors = matrix(map(TextModel.fit(readings, variant).vector, readings))
    return truth.score({query: truth.best(query, row) for query, row in enumerate((vectors @ vectors.T).toarray())})


def test_real_reports_find_reports_with_the_same_findings(reader, data):
    assert scores(reader, data / "reports", "reports.csv").ndcg >= 0.80
    assert scores(reader, data / "chest-slices", "exams.csv").ndcg >= 0.55


def test_chinese_reports_are_searchable_with_no_terminology(reader, data):
    assert scores(reader, data / "chest-slices", "reports-zh.csv", "report_zh").ndcg >= 0.40
