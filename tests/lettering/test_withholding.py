"""A picture that may bear text reaches no other patient's record, and its case is still found."""

from dataclasses import astuple, replace

import numpy as np
import PIL.Image
import pytest
from pydicom import dcmread, uid

from likecase.cases import Volume
from likecase.chest.lungs import resized, windowed
from likecase.demo import objects, phantoms
from likecase.kinds.chest.rows import read_exams
from likecase.kinds.mammography.features import pack_patch, unpack_patch
from likecase.kinds.mammography.rows import read_regions
from likecase.library.records import Neighbour
from likecase.pipeline.home import Home
from likecase.storage import instances
from tests.library.test_format import unpacked
from tests.support.dicom import changed
from tests.support.lettering import written
from tests.support.node import cases, make_home, mammogram, study, teach, work
from tests.support.operations import import_exams, import_regions

PHANTOM = phantoms.mammogram(0, mass=True)
SOFT = replace(PHANTOM.image, pixels=written(PHANTOM.image.pixels, PHANTOM.mass.centre, height=16, blur=1.6))
CHEST = phantoms.chest(1)[0]
SLICE = resized(windowed(CHEST.voxels[14]), 384, 384)


def shown(home, kind="regions"):
    """The patients whose pictures an answer would hold."""
    index = home.engine.indexes[kind]
    with index.transaction() as transaction:
        pictured = [(one, index.picture(transaction.material(one.number))) for one in transaction.records()]
    return {
        one.case.patient.id
        for one, picture in pictured
        if index.match(Neighbour(one, 1, 1), picture).picture is not None
    }


def captured(image, **attributes):
    image.SOPClassUID = image.file_meta.MediaStorageSOPClassUID = uid.SecondaryCaptureImageStorage
    return changed(image, **{"BurnedInAnnotation": None, **attributes})


def test_a_mammogram_is_shown_by_its_provenance_unless_letters_are_found(home):
    images = {
        "original": mammogram(study("original"))[1],
        "capture": captured(mammogram(study("capture"))[1]),
        "declared": captured(mammogram(study("declared"))[1], BurnedInAnnotation="NO"),
        "lettered": objects.mammogram(study("lettered"), SOFT),
    }
    teach(home, *images.values(), *(objects.drawing(image, [PHANTOM.mass], "mass") for image in images.values()))
    assert (len(cases(home)), shown(home)) == (4, {"original", "declared"})
    teach(
        home,
        *(objects.report(replace(study(name), uid=one.StudyInstanceUID), "A mass.") for name, one in images.items()),
    )
    assert (all(case.report for case in cases(home)), shown(home)) == (True, {"original", "declared"})


def test_an_exam_is_shown_by_the_provenance_of_the_series_that_is_pictured(home):
    def derived(hers, volume):
        return [changed(one, ImageType=["DERIVED", "SECONDARY"]) for one in objects.ct_series(hers, volume)]

    with_reformat, with_stub = study("with reformat"), study("with stub")
    stub = Volume(CHEST.voxels[13:15], CHEST.spacing)
    teach(
        home,
        *objects.ct_series(with_reformat, CHEST),
        *derived(with_reformat, stub),
        *derived(with_stub, CHEST),
        *objects.ct_series(with_stub, stub),
        *map(captured, objects.ct_series(study("capture"), stub)),
    )
    assert (len(cases(home, "exams")), shown(home, "exams")) == (3, {"with reformat"})


def test_a_tables_pictures_are_shown_unless_letters_are_found(home, tmp_path):
    pictures = {
        "clean-mass": PHANTOM.image.pixels,
        "soft": SOFT.pixels,
        "clean-slice": SLICE,
        "vertical": written(SLICE, (110, 190), 90),
        "dark-mirrored": written(SLICE, (190, 190), ink=0, mirrored=True),
    }
    for name, pixels in pictures.items():
        PIL.Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    box = ",".join(map(str, astuple(PHANTOM.mass)))
    rows = [f"{name},{name},{name}.png" for name in pictures]
    (tmp_path / "m.csv").write_text(
        "id,patient,image,x,y,width,height,label\n" + f",{box},mass\n".join([*rows[:2], ""])
    )
    (tmp_path / "c.csv").write_text("\n".join(["id,patient,image", *rows[2:]]))
    assert import_regions(home, read_regions(tmp_path / "m.csv", labelled=True)).added == 2
    assert import_exams(home, read_exams(tmp_path / "c.csv")).added == 3
    assert (shown(home), shown(home, "exams")) == ({"clean-mass"}, {"clean-slice"})


@pytest.fixture
def upgraded(tmp_path):
    """The home of format 1, in which P0's held image is a capture and P1's stored pixels bear a name."""
    home = make_home(unpacked(tmp_path))
    for stored in instances.of_patient(home.database, "MERGED"):
        if stored.instance.kind == "mammogram":
            captured(dcmread(stored.path)).save_as(stored.path)
    with home.store.transaction("regions", write=True) as transaction:
        for record in transaction.by_patient_id("P1"):
            patch = unpack_patch(transaction.material(record.number))
            lettered = replace(patch, pixels=written(patch.pixels, (128, 128), 90))
            transaction.replace_material(record.number, pack_patch(lettered))
    return Home(home.path, home.settings, home.clock)


def test_an_upgraded_library_shows_nothing_in_doubt_before_or_after_it_is_learnt_again(upgraded):
    assert (shown(upgraded), shown(upgraded, "exams")) == ({"P2"}, {"P3", "P4"})
    upgraded.engine.regions.train()
    with upgraded.store.transaction("regions") as transaction:
        assert sorted(record.withheld for record in transaction.records()) == [False] * 2 + [True] * 4
    work(upgraded)
    assert shown(upgraded) == {"P2", "WAITING"}
    (image,) = (one.instance for one in instances.of_patient(upgraded.database, "MERGED") if one.instance.size[0])
    assert (image.burned_in_text, np.shape(image.spacing)) == (True, (2,))
