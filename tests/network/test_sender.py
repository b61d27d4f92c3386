import socket
import threading
import time

import pytest
from pydicom import dcmread, uid
from pynetdicom import AllStoragePresentationContexts

from likecase.errors import PeerError, UnusableError
from likecase.network.sender import echo, send
from tests.support.network import network_settings, saved, small_object
from tests.support.peers import HOST, free_port, stand_in_pacs, storescp, wait_until

EXPLICIT, IMPLICIT = uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian


def deliver(port, paths, **limits):
    """What was stored, and the error that followed."""
    settings, stored = network_settings({"port": port}, limits=limits), []
    try:
        stored.extend(send(settings, settings.peers[0], paths))
    except PeerError as error:
        return stored, str(error)
    return stored, ""


def echo_to(port, **limits):
    settings = network_settings({"port": port}, limits=limits)
    echo(settings, settings.peers[0])


def test_dcmtk_gets_the_objects_unchanged(program, tmp_path):
    datasets = [small_object(side=700), small_object(uid.SecondaryCaptureImageStorage)]
    paths = saved(tmp_path, *datasets)
    with storescp(program, tmp_path / "got") as port:
        echo_to(port)
        assert deliver(port, paths) == (paths, "")
    assert [dcmread(path) for path in sorted((tmp_path / "got").iterdir())] == datasets


def test_only_what_is_sent_is_requested_on_one_association_always_with_implicit_vr(tmp_path):
    paths = saved(tmp_path, small_object(), small_object(), small_object(uid.MRImageStorage, IMPLICIT))
    with stand_in_pacs() as pacs:
        assert deliver(pacs.port, paths) == (paths, "")
    assert pacs.proposals == [
        [(uid.CTImageStorage, [EXPLICIT]), (uid.CTImageStorage, [IMPLICIT]), (uid.MRImageStorage, [IMPLICIT])]
    ]


@pytest.mark.parametrize("syntax", [EXPLICIT, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless])
def test_a_peer_that_takes_only_implicit_vr_gets_a_converted_copy(program, tmp_path, syntax):
    dataset = small_object(syntax=EXPLICIT if syntax.is_compressed else syntax, SpecificCharacterSet="ISO_IR 192")
    dataset.ImageComments, pixels = "≥ 5 mm", dataset.PixelData
    if syntax.is_compressed:
        dataset.compress(syntax, generate_instance_uid=False)
    with storescp(program, tmp_path / "got", "+xi") as port:
        assert deliver(port, saved(tmp_path, dataset))[1] == ""
    got = dcmread(*(tmp_path / "got").iterdir())
    assert got.file_meta.TransferSyntaxUID == IMPLICIT
    assert (got.SOPInstanceUID, got.ImageComments, got.PixelData) == (dataset.SOPInstanceUID, "≥ 5 mm", pixels)


def test_a_refused_class_does_not_hold_back_the_other_files(tmp_path):
    paths = saved(tmp_path, small_object(uid.ComprehensiveSRStorage), small_object())
    with stand_in_pacs(classes=[uid.CTImageStorage]) as pacs:
        assert deliver(pacs.port, paths) == (
            paths[1:],
            "PACS refused 1 of 2 objects: it does not accept Comprehensive SR Storage",
        )
        assert "accepts none of: Comprehensive SR Storage" in deliver(pacs.port, paths[:1])[1]


def test_no_more_than_128_contexts_are_requested_and_a_retry_sends_the_rest(tmp_path):
    paths = saved(tmp_path, *(small_object(cx.abstract_syntax) for cx in AllStoragePresentationContexts[:66]))
    with stand_in_pacs() as pacs:
        assert deliver(pacs.port, paths)[0] == paths[:64]
        assert deliver(pacs.port, paths[64:]) == (paths[64:], "")
    assert len(pacs.proposals[0]) == 128


def test_warnings_count_as_stored_and_failures_do_not(tmp_path):
    statuses = [0xB000, 0xA700, 0xB007, 0xC000, 0]
    paths = saved(tmp_path, *(small_object() for _ in statuses))
    with stand_in_pacs(on_store=lambda _: statuses.pop(0)) as pacs:
        stored, error = deliver(pacs.port, paths)
    assert stored == paths[::2]
    assert "status A700" in error and "status C000" in error


def test_a_pacs_that_aborts_midway_keeps_credit_for_what_it_stored(tmp_path):
    paths = saved(tmp_path, *(small_object() for _ in range(3)))
    with stand_in_pacs(on_store=lambda event: (pacs.stored and event.assoc.abort()) or 0) as pacs:
        assert deliver(pacs.port, paths) == (paths[:1], "PACS broke off: it aborted the association")


def test_a_pacs_that_aborts_inside_a_large_object_is_an_error(program, tmp_path):
    with storescp(program, tmp_path / "got", "--abort-during") as port:
        stored, error = deliver(port, saved(tmp_path, small_object(side=2500)))
    assert not stored and "broke off" in error


def test_a_pacs_that_never_answers_a_store_is_given_up(tmp_path):
    done = threading.Event()
    with stand_in_pacs(on_store=lambda _: done.wait(60) and 0) as pacs:
        outcome = deliver(pacs.port, saved(tmp_path, small_object()), idle_seconds=1)
        done.set()
    assert outcome == ([], "PACS broke off: it did not answer in time")


def test_a_pacs_that_stops_reading_is_given_up(program, tmp_path):
    with storescp(program, tmp_path / "got", "--sleep-during", "60") as port:
        outcome = deliver(port, saved(tmp_path, small_object(side=3000)), idle_seconds=1)
    assert outcome == ([], "PACS broke off: it did not answer in time")


def test_a_port_that_never_answers_is_given_up():
    with socket.create_server((HOST, 0)) as silent, pytest.raises(PeerError, match="did not answer in time"):
        echo_to(silent.getsockname()[1], idle_seconds=0.3)


def test_a_host_that_never_takes_the_connection_is_given_up():
    # A full backlog drops further connection attempts, as a firewall does.
    with (
        socket.create_server((HOST, 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
        pytest.raises(PeerError, match=r"cannot reach PACS .* did not answer in time"),
    ):
        echo_to(full.getsockname()[1], connect_seconds=0.3)


def test_a_port_that_is_not_dicom_is_named():
    def answer():
        with server.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            time.sleep(0.1)

    with socket.create_server((HOST, 0)) as server, pytest.raises(PeerError, match=r"not valid DICOM.*its DICOM port"):
        threading.Thread(target=answer).start()
        echo_to(server.getsockname()[1])


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"require_calling_aet": ["OTHER"]}, "Register LIKECASE"),
        ({"ae_title": "OTHER", "require_called_aet": True}, "Correct ae_title"),
    ],
)
def test_a_refused_association_says_how_to_fix_it(settings, advice):
    with stand_in_pacs(**settings) as pacs, pytest.raises(PeerError, match=advice):
        echo_to(pacs.port)


def test_a_pacs_that_is_down_or_has_no_port_is_named():
    with pytest.raises(PeerError, match="connection refused"):
        echo_to(free_port())
    with pytest.raises(PeerError, match="has no port"):
        echo_to(None)


def test_a_caller_that_stops_early_leaves_no_thread(program, tmp_path):
    threads = threading.active_count()
    with storescp(program, tmp_path / "got") as port:
        settings = network_settings({"port": port})
        sending = send(settings, settings.peers[0], saved(tmp_path, small_object(), small_object()))
        next(sending)
        sending.close()
    wait_until(lambda: threading.active_count() <= threads)


def test_a_file_that_is_not_dicom_is_unusable(tmp_path):
    (tmp_path / "junk").write_bytes(b"junk")
    with pytest.raises(UnusableError):
        deliver(free_port(), [tmp_path / "junk"])


def test_a_damaged_or_vanished_file_does_not_hold_back_the_others(tmp_path):
    (tmp_path / "junk").write_bytes(b"junk")
    with stand_in_pacs() as pacs, pytest.raises(UnusableError):
        deliver(pacs.port, [tmp_path / "junk", tmp_path / "gone", *saved(tmp_path, small_object())])
    assert len(pacs.stored) == 1


def test_an_object_that_makes_the_pacs_abort_does_not_hold_back_the_others(tmp_path):
    paths = saved(tmp_path, *(small_object() for _ in range(3)))

    def on_store(event):
        if event.request.AffectedSOPInstanceUID == paths[0].stem:
            event.assoc.abort()
        return 0

    with stand_in_pacs(on_store=on_store) as pacs:
        assert deliver(pacs.port, paths) == (paths[1:], "PACS broke off: it aborted the association")


def test_an_object_that_the_pacs_already_has_counts_as_stored(tmp_path):
    paths = saved(tmp_path, small_object())
    with stand_in_pacs(on_store=lambda _: 0x0111) as pacs:
        assert deliver(pacs.port, paths) == (paths, "")
