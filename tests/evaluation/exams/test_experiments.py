import csv
import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from likecase.chest.lungs import windowed
from likecase.chest.space import Space
from likecase.cli.app import app
from likecase.demo.phantoms import chest
from likecase.errors import UnusableError
from likecase.evaluation.exams import experiments
from likecase.evaluation.exams.experiments import (
    Plan,
    assign_folds,
    evaluate,
    precision_and_recall,
)
from likecase.evaluation.exams.subjects import read_subjects
from likecase.evaluation.exams.systems import CANDIDATES, NESTED, first_of_each_patient
from likecase.text.reading import Reader

KINDS = ("normal", "ground glass", "emphysema")


def write(path, *rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def run(out, *arguments):
    return CliRunner().invoke(
        app, ["evaluate", "exams", *map(str, arguments), "--out", str(out)], catch_exceptions=False
    )


def no_progress(done, total):
    pass


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exams")
    exams, truth = [], []
    for seed, kind in enumerate(KINDS * 14):
        volume, report = chest(seed, kind)
        cv2.imwrite(str(folder / f"{seed}.png"), windowed(volume.voxels[14]))
        exams.append((f"E{seed}", f"P{seed % 36}", f"{seed}.png", report))
        truth.append((f"E{seed}", "none" if kind == "normal" else kind, kind))
    write(folder / "exams.csv", ("id", "patient", "image", "report"), *exams, ("lost", "P0", "lost.png", "Emphysema."))
    write(folder / "reports.csv", ("id", "patient", "report"), *((*row[:2], row[3]) for row in exams[:9]))
    write(folder / "truth.csv", ("id", "findings", "Kind"), *truth, ("lost", "", ""))
    return folder


def test_the_page_and_json_put_every_system_beside_the_trivial_answers(tables, tmp_path):
    options = "--classes", "Kind", "--folds", 3, "--paper-table", "--join-reports", "--json"
    result = run(tmp_path, tables / "exams.csv", "--truth", tables / "truth.csv", *options)
    figures, page = json.loads(result.stdout), (tmp_path / "exams.html").read_text("utf-8")
    scores = figures["by_image"]["scores"]
    assert figures == json.loads((tmp_path / "exams.json").read_text("utf-8"))
    assert figures["left_out"] == [f"line 170: the image {tables / 'lost.png'} does not exist"]
    assert sum(name.startswith("paper") for name in scores) == 27
    assert scores["default"]["ndcg"] > max(scores[name]["ndcg"] for name in ("random", "best constant answer"))
    assert scores["paper: MEAN, Sammon on class"]["mean_average_precision"] > 0.8
    assert scores["random"]["mean_average_precision"] < 0.5
    assert "Table 1" in page
    assert page.count("data:image/png") == 2


def test_reports_alone_score_each_text_variant_and_say_where_the_findings_came_from(tables, tmp_path):
    result = run(tmp_path, tables / "reports.csv", "--leave-one-out")
    figures = json.loads((tmp_path / "exams.json").read_text("utf-8"))
    assert (figures["by_image"], figures["by_report"]["folds"]) == (None, 9)
    assert {"default", *(f"text{number}" for number in range(1, 8))} < figures["by_report"]["scores"].keys()
    assert "by the terminology" in result.stdout
    assert "by the terminology" in (tmp_path / "exams.html").read_text("utf-8")


def test_no_space_is_fitted_on_a_patient_whom_it_then_places(tables, monkeypatch):
    subjects, _ = read_subjects(tables / "exams.csv", None, "", Reader(), no_progress)
    patients = {id(subject.description): subject.patient for subject in subjects}
    fit, query_vector, fitted_on, leaks = Space.fit, Space.query_vector, set(), []

    def watched_fit(descriptions, *rest):
        fitted_on.clear()
        fitted_on.update(patients[id(description)] for description in descriptions)
        return fit(descriptions, *rest)

    def watched_query(space, description):
        leaks.append(patients[id(description)] in fitted_on)
        return query_vector(space, description)

    monkeypatch.setattr(Space, "fit", watched_fit)
    monkeypatch.setattr(Space, "query_vector", watched_query)
    evaluate(subjects, Plan(folds=2), no_progress)
    assert leaks == [False] * 42 * 6


def test_nested_settings_are_chosen_without_the_patients_that_they_are_scored_on(tables, monkeypatch):
    subjects, _ = read_subjects(tables / "exams.csv", None, "", Reader(), no_progress)
    choose, chosen_on = experiments._best_candidate, []

    def watched(library, plan):
        chosen_on.append({exam.patient for exam in library})
        return choose(library, plan)

    monkeypatch.setattr(experiments, "CANDIDATES", CANDIDATES[::15])
    monkeypatch.setattr(experiments, "_best_candidate", watched)
    scores = evaluate(subjects, Plan(folds=2, nested=True), no_progress)[0].scores
    assert len(chosen_on) == 2
    assert not chosen_on[0] & chosen_on[1]
    assert scores[NESTED.name].ndcg > scores["random"].ndcg


@pytest.mark.parametrize(
    ("truth", "options", "cause"),
    [
        ([("id", "findings"), ("E0", "a"), ("E0", "b")], [], "line 3: the id is on line 2 too"),
        ([("id", "labels")], [], "no column named findings"),
        ([("id", "findings"), ("E0", "a")], [], "at least two patients"),
        ([("id", "findings")], ["--classes", "kind"], "no column named kind"),
        ([("id", "findings")], ["--folds", 2, "--leave-one-out"], "not both"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tables, tmp_path, truth, options, cause):
    with pytest.raises(UnusableError, match=cause):
        run(tmp_path, tables / "reports.csv", "--truth", write(tmp_path / "truth.csv", *truth), *options)


def test_average_precision_and_its_curve_match_a_worked_example():
    average, *curve = precision_and_recall(np.array([True, False, False, True]))
    assert (average, curve) == (0.75, [1] * 6 + [0.5] * 5)


def test_a_patient_fills_one_place():
    assert first_of_each_patient(np.array([3, 0, 2, 1]), np.array([7, 8, 9, 7])) == [3, 2, 1]


@given(st.lists(st.sampled_from("abcdefgh"), min_size=1), st.none() | st.integers(2, 9), st.integers(0, 99))
def test_a_patient_lies_in_one_fold_and_no_fold_is_empty(patients, folds, seed):
    assigned = assign_folds(patients, Plan(folds, seed)).tolist()
    assert len(set(zip(patients, assigned, strict=True))) == len(set(patients))
    assert set(assigned) == set(range(min(folds or 99, len(set(patients)))))


def test_on_the_teaching_slices_the_default_beats_the_paper_and_the_trivial_answers(data):
    folder = data / "chest-slices"
    subjects, left_out = read_subjects(folder / "exams.csv", folder / "truth.csv", "", Reader(), no_progress)
    scores = evaluate(subjects, Plan(), no_progress)[0].scores
    default = scores.pop("default")
    assert not left_out
    assert default.ndcg > max(0.33, *(other.ndcg for other in scores.values()))
    assert default.vote_auc > max(0.66, *(other.vote_auc for other in scores.values()))
