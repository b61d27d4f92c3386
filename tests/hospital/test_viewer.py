"""The radiologist's loop, with the real OHIF, the real Orthanc and the routing rule that we ship."""

import re

import pytest

from tests.support.hospital import ROUTING_RULE, answer_in, audit_log
from tests.support.node import await_idle, cases, encoded, list_text, mammogram, served, study
from tests.support.ohif import ohif_folder, viewer
from tests.support.peers import HOST, free_port, orthanc, wait_until


@pytest.mark.timeout(1200)
def test_a_region_drawn_in_ohif_is_answered_in_her_study_and_teaches_once_she_names_it(program, tmp_path, stocked_home):
    ohif, port, hers = ohif_folder(), free_port(), study("ASKER")
    home = stocked_home(tmp_path / "home", peers=[{"ae_title": "ORTHANC", "host": HOST, "port": port}])
    phantom, image = mammogram(hers, 1000)
    with orthanc(program, tmp_path / "pacs") as before_the_rule:
        before_the_rule.upload(encoded(image))
        before_the_rule.rest("POST", "/tools/shutdown")
        before_the_rule.process.wait(60)

    def her_cases():
        await_idle(home)
        return [case for case in cases(home) if case.patient.id == "ASKER"]

    titles = dict.fromkeys(("LIKECASE", "LIKECASE_ASK"), home.settings.node.port)
    with (
        orthanc(
            program, tmp_path / "pacs", titles, DicomPort=port, LuaScripts=[str(ROUTING_RULE)], StableAge=1
        ) as pacs,
        served(home),
        viewer(program, ohif, pacs.url) as screen,
    ):
        screen.open_study(hers.uid)
        screen.dismiss_welcome()
        screen.draw_rectangle(phantom.mass)
        screen.open_measurements()
        screen.save(name="My question")
        listed, _, montage = answer_in(pacs, hers.uid)
        verdict = re.search(r"Mass vote (\d+)%.*", list_text([listed]))
        assert int(verdict[1]) > 50

        screen.open_study(hers.uid)
        screen.open_series("Likecase similar cases")
        screen.shows(verdict[0])
        screen.shows(re.compile(r"Mass; \d+% similar; \d+ mm; case M-"))
        screen.page.screenshot(path=tmp_path / "list.png")
        screen.open_series("Likecase montage")
        screen.await_image(montage.SOPInstanceUID)
        screen.page.screenshot(path=tmp_path / "montage.png")
        assert not screen.control("cine-player-play-pause").is_visible()
        screen.open_series("Likecase overlay")
        screen.await_image(image.SOPInstanceUID)
        screen.shows(re.compile(r"Mass vote: ([5-9]\d|100)\.\d\d %"))
        screen.page.screenshot(path=tmp_path / "overlay.png")

        # OHIF offers to take our region over as a measurement, but cannot, so it never saves it as hers.
        with screen.page.expect_console_message(lambda message: "any tracked measurements" in message.text):
            screen.control("yes-hydrate-btn").click()
        screen.open_measurements().get_by_text("No tracked measurements").wait_for()
        assert not her_cases()
        assert [entry["event"] for entry in audit_log(home)].count("answered") == 1

        screen.open_study(hers.uid)
        screen.open_series("My question")
        screen.control("yes-hydrate-btn").click()
        screen.open_measurements()
        screen.rename_measurement("mass")
        screen.save(into="Likecase overlay")  # Even in our series, it is her finding.
        (case,) = wait_until(her_cases, 300)
        assert case.label == "mass"
        assert case.box.overlap(phantom.mass) > 0.9
