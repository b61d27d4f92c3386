"""The main job, on real mammograms and between DCMTK's programs."""

import csv
import random
import re

import numpy as np
from pydicom import dcmread

from likecase.demo import objects
from likecase.dicom.pixels import read_picture
from likecase.kinds.mammography.rows import read_regions
from tests.support.dicom import validation_errors
from tests.support.node import (
    await_idle,
    cases,
    is_list,
    json_lines,
    likecase,
    list_text,
    make_home,
    mammogram,
    saved,
    served,
    study,
)
from tests.support.peers import storescp, storescu


def accuracy(answers, rows):
    right = np.array([bool(a["vote"]) and a["vote"][row.label] > 0.5 for a, row in zip(answers, rows, strict=True)])
    is_mass = np.array([row.label == "mass" for row in rows])
    return (right[is_mass].mean() + right[~is_mass].mean()) / 2


def part_of(table, every, folder):
    """A copy of a table with every so many of its patients, and its rows."""
    with table.open(newline="") as file:
        rows = list(csv.DictReader(file))
    patients = set(sorted({row["patient"] for row in rows})[::every])
    with (copy := folder / table.name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"image": table.parent / row["image"]} for row in rows if row["patient"] in patients)
    return copy, read_regions(copy, labelled=True)


def test_a_library_of_real_regions_answers_storescu_and_the_command_line(data, program, tmp_path, long):
    library, stored = part_of(data / "mammo/library.csv", 1 if long else 5, tmp_path)
    asked, queries = part_of(data / "mammo/queries.csv", 1 if long else 4, tmp_path)
    share = sum(one.label == "mass" for one in stored) / len(stored)
    row = next(row for row in queries if row.label == "mass")
    image = objects.mammogram(study(row.patient.id), read_picture(row.image, row.spacing), row.laterality, row.view)
    digital = dcmread(data / "dicom/mg/ge-presentation-jpeg-lossless.dcm")
    request = saved(tmp_path / "request", [image, objects.drawing(image, [row.box])])

    with storescp(program, tmp_path / "pacs") as port:
        home = make_home(tmp_path / "home", port)
        assert f"{len(stored)} added" in likecase(home.path, "import", "regions", library).stdout
        likecase(home.path, "train")
        with served(home):
            for files in (request, ["-xs", digital.filename]):
                assert storescu(program, home.settings.node.port, *files, called="LIKECASE_ASK").returncode == 0
            await_idle(home)

    returned = {path: dcmread(path) for path in (tmp_path / "pacs").iterdir()}
    answer = [one for one in returned.values() if one.StudyInstanceUID == image.StudyInstanceUID]
    assert sorted(one.SOPClassUID.name for one in answer) == ["Comprehensive SR Storage"] * 2 + [
        "Secondary Capture Image Storage"
    ]
    assert re.search(
        rf"Mass vote \d+%: \w+ of the 20 most similar cases .*, against {share:.0%} of the library", list_text(answer)
    )
    assert any(one.StudyInstanceUID == digital.StudyInstanceUID for one in returned.values())
    assert not any(validation_errors(program, path) for path in returned)

    for method, floor in (("tree", 0.77 if long else 0.7), ("fused", 0.85)):
        answers = json_lines(likecase(home.path, "ask", "regions", asked, "--json", "--method", method))
        assert accuracy(answers, queries) >= floor


def test_an_empty_node_taught_by_c_store_in_any_order_gives_right_answers(program, tmp_path):
    lessons, questions = [], []
    for seed in range(28):
        hers = study(f"P{seed}")
        phantom, image = mammogram(hers, seed, mass=seed < 14)
        if not phantom.mass:
            lessons += [image, objects.report(hers, "Both breasts are normal. BI-RADS 1.")]
        elif seed % 2:
            lessons += [image, objects.drawing(image, [phantom.mass], "mass")]
        else:
            report = objects.report(hers, "There is a mass in the left breast. BI-RADS 4.")
            lessons += [image, objects.drawing(image, [phantom.mass]), report]
    for seed, label in enumerate(["mass", "normal"] * 2, 100):
        phantom, image = mammogram(study(f"{label}-{seed}"), seed, mass=label == "mass")
        questions += [image, objects.drawing(image, [phantom.mass or phantom.normals[0]])]
    random.Random(0).shuffle(lessons)

    with storescp(program, tmp_path / "pacs") as port, served(home := make_home(tmp_path / "home", port)):
        paths = saved(tmp_path / "lessons", lessons)
        for start in range(0, len(paths), 20):
            assert storescu(program, home.settings.node.port, *paths[start : start + 20]).returncode == 0
        await_idle(home)
        assert list((tmp_path / "pacs").iterdir()) == []
        storescu(program, home.settings.node.port, *saved(tmp_path / "questions", questions), called="LIKECASE_ASK")
        await_idle(home)

    assert [case.label for case in cases(home)].count("mass") == 14
    lists = [one for one in map(dcmread, (tmp_path / "pacs").iterdir()) if is_list(one)]
    assert len(lists) == 4
    for answer in lists:
        vote, generation = re.search(r"Mass vote (\d+)%.*generation (\d+)", list_text([answer]), re.DOTALL).groups()
        assert (int(vote) > 50) == answer.PatientID.startswith("mass")
        assert int(generation) > 0
