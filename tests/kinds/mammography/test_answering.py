"""Answers about real mammograms that once misled."""

import re

import pytest
from PIL import Image

from likecase.cases import Box
from likecase.demo import objects
from likecase.dicom.pixels import read_picture
from likecase.kinds.mammography.rows import read_regions
from likecase.kinds.registry import kind_named
from likecase.operations.querying import Querier
from tests.support.library import region
from tests.support.node import ask, list_text, mammogram, study


@pytest.fixture
def images_of(data):
    def read(patient_id):
        rows = [
            row for name in ("queries", "library") for row in read_regions(data / f"mammo/{name}.csv", labelled=True)
        ]
        hers, masses = study("ASKER"), (row for row in rows if row.patient.id == patient_id and row.label == "mass")
        return [
            (objects.mammogram(hers, read_picture(r.image, r.spacing), r.laterality, r.view), r.box) for r in masses
        ]

    return read


def test_a_cancer_seen_in_two_views_is_one_lesion_and_gets_no_false_comfort(taught, images_of):
    text = list_text(ask(taught, *(image for image, _ in images_of("P_00160"))))
    first = re.split(r"Region 2:|Caution:", text)[0]
    assert re.findall(r"Location: \w+ (\w+), proposed", first) == ["CC", "MLO"]
    assert "No malignancy vote: the library has too few masses with a known outcome" in first
    assert "benign" not in first


def test_a_box_round_most_of_the_breast_gets_no_vote_and_the_reason(taught, images_of):
    (image, mass), _ = images_of("P_00001")
    text = list_text(ask(taught, image, objects.drawing(image, [Box(10, 180, 430, 460), mass])))
    whole, close = re.findall(r"Verdict: (.*)", text)
    assert whole.startswith("No vote: the box is far larger than a lesion")
    assert close.startswith("Mass vote")


def test_rows_of_one_lesion_get_their_joint_malignancy_wherever_they_stand(taught, tmp_path):
    outcomes = [region(f"R{n}", n % 3, "mass", pathology=("benign", "malignant")[n % 2]) for n in range(60)]
    taught.engine.regions.update(outcomes)
    lines = ["id,patient,image,x,y,width,height,lesion"]
    for seed, (patient_id, lesion) in enumerate([("A", "1"), ("B", "1"), ("A", ""), ("A", "1")], 100):
        phantom = mammogram(study("A"), seed)[0]
        Image.fromarray(phantom.image.pixels).save(tmp_path / f"{seed}.png")
        lines.append(f"{seed},{patient_id},{seed}.png,{','.join(map(str, vars(phantom.mass).values()))},{lesion}")
    (tmp_path / "asked.csv").write_text("\n".join([*lines, "lost,A,lost.png,1,1,9,9,1"]))
    kind, querier = kind_named("regions"), Querier(taught.engine, taught.database, taught.pool, taught.settings, 5)
    *answers, lost = querier.rows(kind, kind.ask_commands[0], read_regions(tmp_path / "asked.csv"))
    first, other_patient, unnamed, last = (
        (one["malignancy"], one["nearest"]) for one in (found.as_json() for (found,) in answers)
    )
    assert first == last
    assert first[0] is not None
    assert first not in (other_patient, unnamed)
    assert "does not exist" in lost.cause
