"""The routing rule for Orthanc, with a stand-in that notes what reaches each title."""

from contextlib import contextmanager

from pydicom import Dataset, uid

from likecase.cases import Box, Patient
from likecase.demo import objects, phantoms
from likecase.dicom.attributes import assign
from likecase.network.archive import open_archive
from likecase.network.catch_up import catch_ups
from likecase.settings import Peer
from tests.support.hospital import ROUTING_RULE, queued, routing
from tests.support.network import network_settings, small_object
from tests.support.node import ask, encoded, make_home, mammogram, study
from tests.support.peers import HOST, free_port, stand_in_pacs, wait_until

BOX = Box(100, 300, 60, 60)


def ct_slice(of, body_part, description):
    first = objects.ct_series(of, phantoms.chest(0)[0])[0]
    return assign(first, BodyPartExamined=body_part, SeriesDescription=description)


@contextmanager
def noting(port=None, refused=()):
    """A stand-in for the node. Yields its port, and the title and UID of each object that it takes."""
    routed = []

    def note(event):
        if event.request.AffectedSOPInstanceUID in refused:
            return 0xA700
        routed.append((event.assoc.requestor.primitive.called_ae_title, event.request.AffectedSOPInstanceUID))
        return 0

    with stand_in_pacs(port, on_store=note) as node:
        yield node.port, routed


def await_failures(pacs, folder, count):
    def has_failed():
        tasks, jobs = queued(folder), pacs.rest("GET", "/jobs?expand").json()
        waiting = any(task.startswith("wait") for task in tasks)
        return len(tasks) == count and not waiting and {job["State"] for job in jobs} <= {"Failure", "Success"}

    wait_until(has_failed, 120)


def drawn_study():
    """A mammogram and a segmentation on it."""
    image = small_object(uid.DigitalMammographyXRayImageStorageForPresentation, Modality="MG")
    drawing = small_object(uid.SegmentationStorage, Modality="SEG", StudyInstanceUID=image.StudyInstanceUID)
    return image, drawing


def routes(studies):
    return {
        (title, one.SOPInstanceUID)
        for image, drawing in studies
        for title, one in (("LIKECASE", image), ("LIKECASE", drawing), ("LIKECASE_ASK", drawing))
    }


def upload(pacs, studies):
    return [pacs.upload(encoded(one))["ID"] for both in studies for one in both]


def announce(pacs):
    (catch_up,) = catch_ups(network_settings({"ae_title": "ORTHANC", "port": pacs.port}))
    catch_up.announce()


def test_the_rule_routes_what_teaches_and_what_asks_but_no_answer_and_nothing_fetched(program, tmp_path):
    every_object = ["list", "overlay", "presentation-state", "cad", "montage"]
    home = make_home(tmp_path / "home", peers=[{"ae_title": "PACS", "host": HOST, "objects": every_object}])
    breast, chest, head = study("BREAST"), study("CHEST"), objects.Study(Patient("HEAD"))
    image, brain = mammogram(breast)[1], ct_slice(head, "HEAD", "Brain")
    window, marked = (objects.header(breast, uid.GrayscaleSoftcopyPresentationStateStorage, "PR") for _ in range(2))
    marked.GraphicAnnotationSequence = [assign(Dataset(), GraphicLayer="MARKS")]
    lung, drawing = ct_slice(chest, "", "THORAX 1.0"), objects.drawing(image, [BOX])
    asks = [drawing, marked, objects.drawing(lung, [BOX])]
    teaches = [image, lung, window, *asks]
    teaches += [objects.report(of, "Unremarkable.") for of in (breast, chest)]
    teaches += [objects.selection(breast, [image], objects.REJECTED_FOR_QUALITY)]
    ignored = [brain, objects.drawing(brain, [BOX]), objects.report(head, "Unremarkable.")]
    ignored += (answer := ask(home, image))
    assert {one.SeriesNumber for one in answer} == {9001, 9002, 9003, 9004, 9005}
    with noting() as (port, routed), routing(program, tmp_path / "pacs", port) as pacs:

        def store_and_settle(datasets):
            """Events are handled in order, so once a last image is through, the rule has seen all before it."""
            last = mammogram(study("LAST"))[1]
            for dataset in [*datasets, last]:
                pacs.upload(encoded(dataset))
            wait_until(lambda: ("LIKECASE", last.SOPInstanceUID) in routed, 120)
            wait_until(lambda: {job["State"] for job in pacs.rest("GET", "/jobs?expand").json()} == {"Success"})
            routed.remove(("LIKECASE", last.SOPInstanceUID))

        store_and_settle([*teaches, *ignored])
        assert {one for title, one in routed if title == "LIKECASE"} == {one.SOPInstanceUID for one in teaches}
        assert sorted(one for title, one in routed if title != "LIKECASE") == sorted(d.SOPInstanceUID for d in asks)

        routed.clear()
        archive = open_archive(home.settings, Peer(ae_title="ORTHANC", host=HOST, port=pacs.port), home.inbox)
        archive.fetch_instances(breast.uid, [drawing.SOPInstanceUID])
        store_and_settle([])
        assert routed == [("LIKECASE", drawing.SOPInstanceUID)]


def test_what_failed_in_an_outage_comes_when_the_node_is_heard_from_even_after_orthanc_was_killed(program, tmp_path):
    port, before, unstable, deleted = free_port(), [drawn_study() for _ in range(8)], [drawn_study()], drawn_study()
    with routing(program, tmp_path, port) as pacs:
        upload(pacs, before)
        pacs.rest("DELETE", f"/instances/{upload(pacs, [deleted[:1]])[0]}")
        await_failures(pacs, tmp_path, 4 * len(before))
    with routing(program, tmp_path, port, StableAge=600) as pacs:
        upload(pacs, unstable)
        wait_until(lambda: sum(task.startswith("wait") for task in queued(tmp_path)) == 2)
    with routing(program, tmp_path, port) as pacs:
        await_failures(pacs, tmp_path, 4 * len(before + unstable))
        with noting(port) as (_, routed):
            # As the node does each minute: a job that began before it was up may fail after the first query.
            wait_until(lambda: (announce(pacs), not queued(tmp_path))[1], 120)
    assert set(routed) == routes(before + unstable)
    assert sum(title == "LIKECASE_ASK" for title, _ in routed) == len(before + unstable)


def test_any_success_sets_off_the_rest_and_an_object_that_is_refused_holds_up_none(program, tmp_path):
    port, missed, later = free_port(), [drawn_study(), drawn_study()], [drawn_study()]
    refused = [missed[0][0].SOPInstanceUID]
    with routing(program, tmp_path, port) as pacs:
        upload(pacs, missed)
        await_failures(pacs, tmp_path, 8)
        with noting(port, refused) as (_, routed):
            upload(pacs, later)
            await_failures(pacs, tmp_path, 1)
            assert routes(missed + later) - set(routed) == {("LIKECASE", *refused)}
            refused.clear()
            wait_until(lambda: announce(pacs) or not queued(tmp_path), 120)
    assert set(routed) == routes(missed + later)


def test_chest_words_match_in_any_letter_case_with_or_without_accents(program, tmp_path):
    rule = tmp_path / "rule.lua"
    rule.write_text(ROUTING_RULE.read_text().replace("'chest',", "'chest', 'грудн', 'Göğüs', 'θώρακ',"))
    names = ["TC DE TÓRAX", "tc tórax", "TO\u0301RAX", "Angio-TC torácica", "КТ ГРУДНОЙ КЛЕТКИ", "GÖĞÜS BT", "ΘΩΡΑΚΟΣ"]
    wanted = [small_object(SpecificCharacterSet="ISO_IR 192", StudyDescription=name) for name in names]
    wanted.append(small_object(SpecificCharacterSet="ISO_IR 100", SeriesDescription="TÓRAX"))
    with noting() as (port, routed), routing(program, tmp_path, port, rule) as pacs:
        upload(pacs, [[small_object(SpecificCharacterSet="ISO_IR 100", StudyDescription="TC CRÂNIO"), *wanted]])
        wait_until(lambda: len(routed) >= len(wanted) and not queued(tmp_path), 60)
    assert sorted(routed) == sorted(("LIKECASE", one.SOPInstanceUID) for one in wanted)
