"""A chest radiologist's loop, with the real OHIF, the real Orthanc and the routing rule that we ship."""

import re

import pytest

from tests.support.dicom import validation_errors
from tests.support.hospital import ROUTING_RULE, answer_in
from tests.support.node import encoded, list_text, make_home, saved, served, study
from tests.support.nodules import import_nodules, rated_rows, scan, write_table
from tests.support.ohif import ohif_folder, viewer
from tests.support.peers import HOST, free_port, orthanc


@pytest.mark.timeout(1200)
def test_a_nodule_drawn_in_ohif_is_answered_on_its_slice(program, tmp_path):
    ohif, port, hers = ohif_folder(), free_port(), study("ASKER")
    home = make_home(tmp_path / "home", peers=[{"ae_title": "ORTHANC", "host": HOST, "port": port}])
    import_nodules(home, write_table(tmp_path / "nodules.csv", rated_rows(tmp_path / "slices")))
    made, slices = scan(hers, 1000)
    drawn_on = slices[1].SOPInstanceUID
    titles = dict.fromkeys(("LIKECASE", "LIKECASE_ASK"), home.settings.node.port)
    with (
        served(home),
        orthanc(
            program, tmp_path / "pacs", titles, DicomPort=port, LuaScripts=[str(ROUTING_RULE)], StableAge=1
        ) as pacs,
        viewer(program, ohif, pacs.url) as screen,
    ):
        for image in slices:
            pacs.upload(encoded(image))
        screen.open_study(hers.uid)
        screen.dismiss_welcome()
        screen.page.keyboard.press("ArrowDown")
        screen.await_image(drawn_on)
        screen.draw_rectangle(made.box)
        screen.open_measurements()
        screen.save(name="My question")
        listed, overlay, montage = answer_in(pacs, hers.uid)
        verdict = re.search(r"Suspicion vote (\d+)%.*", list_text([listed]))
        assert int(verdict[1]) > 50

        screen.open_study(hers.uid)
        screen.open_series("Likecase similar cases")
        screen.shows(verdict[0])
        screen.shows(re.compile(r"Rated suspicious; \d+% similar; \d+ mm; solid, spiculated; case N-"))
        screen.page.screenshot(path=tmp_path / "list.png")
        screen.open_series("Likecase montage")
        screen.await_image(montage.SOPInstanceUID)
        screen.page.screenshot(path=tmp_path / "montage.png")
        screen.open_series("Likecase overlay")
        screen.await_image(drawn_on)
        screen.shows(re.compile(r"Suspicion vote: [5-9]\d\.\d\d %"))
        screen.page.screenshot(path=tmp_path / "overlay.png")

    for path in saved(tmp_path / "answer", [listed, overlay, montage]):
        assert not validation_errors(program, path)
