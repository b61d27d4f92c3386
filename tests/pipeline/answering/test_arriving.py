"""Images are described while the rest arrive, which changes nothing but the time."""

import random
import shutil
from concurrent.futures import Future

import numpy as np
import pytest

from likecase.cases import Volume
from likecase.demo import objects, phantoms
from likecase.dicom.reading.frames import Frames
from likecase.kinds import ahead
from likecase.pipeline import handlers
from likecase.pipeline.jobs.heartbeat import no_heartbeat
from likecase.storage import jobs, releases
from tests.faults.rig import drawn, phantom
from tests.support.node import admit, ask, is_list, list_text, make_home, receive, study, teach, work

SETTINGS = {"node": {"quiet_seconds": 600, "wait_seconds": 6000}}


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path / "home", **SETTINGS)


@pytest.fixture
def decoded(monkeypatch):
    """The file of each frame that is decoded."""
    paths, read = [], Frames.read
    monkeypatch.setattr(
        Frames, "read", lambda self, indexes: paths.extend([self.data.path] * len(indexes)) or read(self, indexes)
    )
    return paths


def views(of):
    return [objects.mammogram(of, phantom(n).image, "LR"[n // 2], ("CC", "MLO")[n % 2]) for n in range(4)]


def thin_series(of):
    """In no order, as many a PACS sends it."""
    volume = phantoms.chest(0, "nodule")[0]
    thin = Volume(volume.voxels.repeat(4, axis=0), (volume.spacing[0] / 4, *volume.spacing[1:]))
    slices = objects.ct_series(of, thin)
    return random.Random(0).sample(slices, len(slices))


def released(home, datasets):
    releases.add(home.database, "PACS", [one.SOPInstanceUID for one in datasets])
    return ask(home, minutes=0)


@pytest.mark.parametrize(("images", "each_time", "left"), [(views, 1, 0), (thin_series, 30, 2)])
def test_describing_ahead_leaves_little_to_decode_and_changes_no_answer(
    home, tmp_path, decoded, images, each_time, left
):
    teach(home, *drawn(study("T")), *objects.ct_series(study("U"), phantoms.chest(1)[0]))
    work(home, minutes=20)
    shutil.copytree(home.layout.library, tmp_path / "other/library")
    other, sent = make_home(tmp_path / "other", **SETTINGS), images(study("A"))
    for start in range(0, len(sent), each_time):
        assert not ask(home, *sent[start : start + each_time], minutes=0)
    decoded.clear()
    early = released(home, sent)
    assert len(decoded) <= left
    assert home.engine.workspace.expire()

    receive(other, sent, asks=True)
    at_once = released(other, sent)
    assert 2 * left < len(decoded) <= 60
    assert "Rank 1" in list_text(early)
    assert list_text(early) == list_text(at_once)
    assert np.array_equal(early[-1].pixel_array, at_once[-1].pixel_array)


def test_an_image_that_is_sent_again_with_other_pixels_is_described_again(home, decoded):
    sent = views(study("A"))
    ask(home, *sent, minutes=0)
    sent[0].PixelData = bytes(len(sent[0].PixelData))
    receive(home, sent[:1], asks=True)
    assert "no breast was found" in list_text(released(home, sent))
    assert len(decoded) == 5


def test_describing_ahead_gives_way_to_a_drawing(home, decoded):
    image, drawing = drawn(study("B"))
    receive(home, views(study("A")), asks=True)
    receive(home, [image])
    receive(home, [drawing], asks=True)
    admit(home)
    arriving = jobs.earliest(home.database, "answer").subject
    assert (arriving.patient_id, handlers.run_job(home, no_heartbeat, arriving), decoded) == ("A", jobs.GAVE_WAY, [])
    assert [one.PatientID for one in ask(home, minutes=0) if is_list(one)] == ["B"]


def test_a_workspace_keeps_only_so_much_for_so_long(monkeypatch):
    workspace = ahead.Workspace()
    for key in range(ahead.MOST_KEPT + 1):
        workspace.keep("a request", key, Future())
    assert (workspace.get(0), bool(workspace.get(1)), workspace.expire()) == (None, True, False)
    monkeypatch.setattr(ahead, "KEPT_SECONDS", 0)
    assert (workspace.expire(), workspace.get(1)) == (True, None)
