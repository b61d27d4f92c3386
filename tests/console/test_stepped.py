"""The console's parts, without a running node."""

import os
import resource
from dataclasses import replace

import numpy as np
import pytest

from likecase.cases import Exam, Merge, Patient
from likecase.console import decoding, overview, studies
from likecase.console.case_browser import CaseBrowser
from likecase.console.case_search import CaseSearch
from likecase.demo import objects
from likecase.dicom.pixels import read_image
from likecase.pipeline.handlers import home_worker
from likecase.search.prepared import PreparedCase
from likecase.storage import identities
from likecase.storage.studies import key_of
from tests.support.library import region
from tests.support.node import ask, make_home, mammogram, saved, study
from tests.support.peers import HOST


def chatter(home, heartbeat):
    os.write(2, b"a decoder quotes Zebedee\n")
    return resource.getrlimit(resource.RLIMIT_CORE)


def test_the_worker_lets_out_neither_a_decoders_words_nor_a_core_dump(tmp_path, capfd):
    worker = home_worker(make_home(tmp_path / "home"), "console")
    try:
        assert worker.call(chatter) == (0, 0)
    finally:
        worker.close()
    assert "Zebedee" not in capfd.readouterr().err


def test_a_study_keeps_its_answers_when_its_patient_is_merged(tmp_path):
    home, hers = make_home(tmp_path / "home"), study("OLD")
    ask(home, objects.report(hers, "There is emphysema."))
    identities.merge(home.database, Merge(Patient("OLD"), Patient("NEW")))
    history = studies.StudyBrowser(home.database, home.store, home.settings, home.audit, "tester").history(
        key_of(home.database, hers.uid, "NEW")
    )
    assert (history.patient.id, len(history.answers)) == ("NEW", 1)


def test_a_title_on_two_hosts_is_counted_once(tmp_path):
    home = make_home(tmp_path / "home", peers=[{"ae_title": "PACS", "host": host} for host in (HOST, "localhost")])
    ask(home, objects.report(study("P"), "There is emphysema."))
    (peer,) = overview.peers(home.database, home.settings)
    assert (peer.address, peer.received, peer.answers) == (f"{HOST}, localhost", 1, 1)


def test_a_withheld_picture_is_not_taken_for_a_case_without_images(home):
    prepared = region("lettered", 1)
    home.engine.regions.update([replace(prepared, case=replace(prepared.case, burned_in_text=True))])
    home.engine.exams.update([PreparedCase(Exam(id="words", patient=Patient("W"), report="Emphysema."))])
    browser = CaseBrowser(home.database, home.engine, home.settings.console, home.audit, "tester")
    cards = [card for kind in ("regions", "exams") for card in browser.browse(kind, {}, None).cards]
    assert [(card.picture, card.withheld) for card in cards] == [("", True), ("", False)]
    assert not CaseSearch(home.database, home.engine, home.audit, "tester").like_case(cards[0].reference).picture


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("function", ["LINEAR", "SIGMOID"])
def test_the_default_window_shows_what_the_node_sees_and_clips_no_value(tmp_path, photometric, function):
    image = mammogram(study("P"))[1]
    values = np.random.default_rng(0).integers(0, 4096, (image.Rows, image.Columns), np.uint16)
    image.BitsAllocated, image.BitsStored, image.HighBit, image.PixelData = 16, 12, 11, values.tobytes()
    image.WindowCenter, image.WindowWidth, image.VOILUTFunction = 2500, 800, function
    image.PhotometricInterpretation = photometric
    opened = decoding.open_upload(paths := saved(tmp_path, [image]))
    (frame,), window, curve = opened.frames, opened.display.presets[0], opened.display.curve
    assert (frame.pixels == (4095 - values if photometric == "MONOCHROME1" else values)).all()
    greys = np.interp(frame.pixels, window.level + window.width * np.linspace(-0.5, 0.5, len(curve)), curve)
    assert np.abs(greys - read_image(paths[0]).pixels).max() < 2
