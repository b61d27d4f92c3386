"""Sentences as hospitals write them, each with its right reading."""

import csv
from pathlib import Path

import pytest

from likecase.text.content import read_content


def listed(name):
    lines = (Path(__file__).with_name("wordings") / name).read_text("utf-8").splitlines()
    return [line.replace("\\n", "\n").rsplit(" => ", 1) for line in lines if not line.startswith("#")]


@pytest.mark.parametrize(("text", "expected"), listed("chest.txt"))
def test_a_chest_report_affirms_only_what_it_says_is_there(reader, text, expected):
    reading = reader.read(text)
    affirmed = {*reading.findings, *reading.diagnoses}
    names = [entry[1:] for entry in expected.split(";")]
    assert set(names) <= reader.terminology.clinical
    assert ";".join(("+" if name in affirmed else "-") + name for name in names) == expected


@pytest.mark.parametrize(("text", "expected"), listed("breast.txt"))
def test_a_breast_teaches_only_what_is_certain(reader, text, expected):
    breasts = read_content(reader, text).breasts
    assert (
        " | ".join(f"{breasts[side].teaches or 'none'} {breasts[side].pathology}".strip() for side in "LR") == expected
    )


@pytest.mark.parametrize("language", ["es", "pt"])
def test_real_negative_reports_give_normals_and_no_others_do(reader, data, language):
    with (data / "breast-reports" / f"{language}.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    taught = [
        (row["birads"], {one.teaches for one in read_content(reader, row["report"]).breasts.values()}) for row in rows
    ]
    negative = [labels for category, labels in taught if category == "1"]
    assert negative.count({"normal"}) >= 0.95 * len(negative) > 0
    assert not any("mass" in labels for labels in negative)
    assert not any("normal" in labels for category, labels in taught if category != "1")
