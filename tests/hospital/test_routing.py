"""The routing rule for Orthanc, with a stand-in that notes what reaches each title."""

from pydicom import Dataset, uid

from likecase.cases import Box, Patient
from likecase.demo import objects, phantoms
from likecase.dicom.attributes import assign
from likecase.network.archive import open_archive
from likecase.settings import Peer
from tests.support.hospital import ROUTING_RULE
from tests.support.node import ask, encoded, make_home, mammogram, study
from tests.support.peers import HOST, orthanc, stand_in_pacs, wait_until

BOX = Box(100, 300, 60, 60)


def ct_slice(of, body_part, description):
    first = objects.ct_series(of, phantoms.chest(0)[0])[0]
    return assign(first, BodyPartExamined=body_part, SeriesDescription=description)


def test_the_rule_routes_what_teaches_and_what_asks_but_no_answer_and_nothing_fetched(program, tmp_path):
    home = make_home(tmp_path / "home")
    breast, chest, head = study("BREAST"), study("CHEST"), objects.Study(Patient("HEAD"))
    image, brain = mammogram(breast)[1], ct_slice(head, "HEAD", "Brain")
    window, marked = (objects.header(breast, uid.GrayscaleSoftcopyPresentationStateStorage, "PR") for _ in range(2))
    marked.GraphicAnnotationSequence = [assign(Dataset(), GraphicLayer="MARKS")]
    lung, drawing = ct_slice(chest, "", "THORAX 1.0"), objects.drawing(image, [BOX])
    asks = [drawing, marked]
    teaches = [image, lung, window, objects.drawing(lung, [BOX]), *asks]
    teaches += [objects.report(of, "Unremarkable.") for of in (breast, chest)]
    teaches += [objects.selection(breast, [image], objects.REJECTED_FOR_QUALITY)]
    ignored = [brain, objects.drawing(brain, [BOX]), objects.report(head, "Unremarkable.")]
    ignored += (answer := ask(home, image, drawing))
    assert len(answer) == 3
    routed = []

    def note(event):
        routed.append((event.assoc.requestor.primitive.called_ae_title, event.request.AffectedSOPInstanceUID))
        return 0

    with stand_in_pacs(on_store=note) as node:
        titles = dict.fromkeys(("LIKECASE", "LIKECASE_ASK"), node.port)
        with orthanc(program, tmp_path / "pacs", titles, LuaScripts=[str(ROUTING_RULE)], StableAge=1) as pacs:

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
