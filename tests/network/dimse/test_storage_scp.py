import errno
import gc
import logging
import os
import socket
import struct
import subprocess
import threading
import tomllib
import tracemalloc
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from pydicom import uid
from pynetdicom import AE, build_context

from likecase.cases import Origin
from likecase.dicom.syntaxes import DECODABLE
from likecase.errors import LikecaseError
from likecase.network.dimse.storage_scp import StorageScp
from tests.support.network import network_settings, receiving, saved, small_object
from tests.support.peers import HOST, storescu, wait_until
from tests.support.wire import ABORT, DATA, REJECTED, Wire, associated, fragment, pdu, request, store_command

CHUNK = bytes(1 << 17)


@pytest.fixture
def port(spool):
    settings = network_settings()
    with receiving(settings, spool):
        yield settings.node.port


def negotiated(port, contexts):
    association = AE("PACS").associate(HOST, port, contexts, ae_title="LIKECASE")
    accepted = [(context.abstract_syntax, context.transfer_syntax[0]) for context in association.accepted_contexts]
    association.release()
    return accepted


@pytest.mark.parametrize(("called", "asks"), [("LIKECASE", False), ("LIKECASE_ASK", True)])
def test_dcmtk_echoes_and_stores_under_both_titles(program, port, spool, tmp_path, called, asks):
    datasets = [small_object(side=600), small_object()]
    subprocess.run([program("echoscu"), "-aet", "PACS", "-aec", called, HOST, str(port)], check=True, timeout=60)
    assert storescu(program, port, "--max-send-pdu", 4096, *saved(tmp_path, *datasets), called=called).returncode == 0
    assert spool.datasets == datasets
    assert [entry[1:] for entry in spool.kept] == [(ds.SOPInstanceUID, Origin("PACS", asks)) for ds in datasets]
    assert subprocess.run([program("dcmdump"), spool.kept[0][0]], capture_output=True, check=True).stderr == b""
    assert spool.kept[0][0].stat().st_mode & 0o077 == 0


def test_jpeg_lossless_is_accepted_and_then_decodes(program, port, spool, tmp_path):
    dataset = small_object()
    subprocess.run([program("dcmcjpeg"), *saved(tmp_path, dataset), tmp_path / "jpeg.dcm"], check=True)
    assert storescu(program, port, "-xs", tmp_path / "jpeg.dcm").returncode == 0
    assert spool.datasets[0].file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1
    assert (spool.datasets[0].pixel_array == dataset.pixel_array).all()


def test_images_are_accepted_in_exactly_the_decodable_syntaxes(port):
    accepted = negotiated(port, [build_context(uid.CTImageStorage, syntax) for syntax in uid.AllTransferSyntaxes])
    assert {syntax for _, syntax in accepted} == set(DECODABLE)


def test_lossless_is_chosen_although_lossy_is_proposed_first(port):
    proposed = build_context(uid.CTImageStorage, [uid.JPEGBaseline8Bit, uid.JPEG2000, uid.JPEGLosslessSV1])
    assert negotiated(port, [proposed]) == [(uid.CTImageStorage, uid.JPEGLosslessSV1)]


def test_video_and_private_classes_do_not_jam_a_queue_but_other_services_are_refused(port):
    stored = [(uid.VideoEndoscopicImageStorage, uid.MPEG4HP41), ("1.3.12.2.1107.5.9.1", uid.ImplicitVRLittleEndian)]
    others = [(service, uid.ImplicitVRLittleEndian) for service in ("1.2.840.10008.1.20.1", "1.2.840.10008.5.1.4.31")]
    assert negotiated(port, [build_context(*pair) for pair in stored + others]) == stored


def test_an_object_of_a_private_class_is_kept(port, spool):
    dataset = small_object("1.3.12.2.1107.5.9.1")
    contexts = [build_context(dataset.SOPClassUID, uid.ExplicitVRLittleEndian)]
    association = AE("PACS").associate(HOST, port, contexts, ae_title="LIKECASE")
    assert association.send_c_store(dataset).Status == 0
    association.release()
    assert spool.datasets == [dataset]


def test_an_unlisted_peer_is_refused_once_in_the_log_with_lines_that_would_admit_it(spool, caplog):
    settings, heard = network_settings(), []
    with receiving(settings, spool, heard.append):
        for _ in range(3):
            with Wire(settings.node.port) as wire:
                assert wire.associate(calling='O"DD %s') == (REJECTED, bytes([0, 1, 1, 3]))
    assert caplog.messages == heard
    (message,) = heard
    assert tomllib.loads(message.split("\n", 1)[1]) == {"peers": [{"ae_title": 'O"DD %s', "host": HOST}]}


def test_many_different_callers_cannot_flood_the_log(port, caplog):
    for number in range(30):
        with Wire(port) as wire:
            assert wire.associate(calling=f"X{number}")[0] == REJECTED
    assert len(caplog.messages) == 20


def test_a_wrong_called_title_is_refused(port, caplog):
    with Wire(port) as wire:
        assert wire.associate(called="OTHER") == (REJECTED, bytes([0, 1, 1, 7]))
    wait_until(lambda: "this node is LIKECASE and LIKECASE_ASK" in caplog.text)


def test_a_peers_name_is_resolved_again_when_its_address_changes(spool, monkeypatch, caplog):
    addresses, resolve = {"pacs.test": "127.0.0.2"}, socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *rest, **more: resolve(addresses.get(host, host), *rest, **more)
    )
    settings = network_settings({"host": "pacs.test"})
    with receiving(settings, spool):
        with Wire(settings.node.port) as wire:
            assert wire.associate()[0] == REJECTED
        addresses["pacs.test"] = HOST
        associated(settings.node.port).close()
    assert "listed for another host" in caplog.text


def test_success_is_answered_only_after_the_spool_has_kept_the_object(port, spool):
    entered, proceed, keep = threading.Event(), threading.Event(), spool.keep
    spool.keep = lambda *arguments: (entered.set(), proceed.wait(30), keep(*arguments))
    with associated(port) as wire:
        wire.begin()
        wire.data(b"ab", last=True)
        assert entered.wait(30)
        wire.socket.settimeout(0.2)
        with pytest.raises(TimeoutError):
            wire.socket.recv(1, socket.MSG_PEEK)
        wire.socket.settimeout(30)
        proceed.set()
        assert wire.response().Status == 0


def test_no_room_gives_a700_and_the_same_association_recovers(port, spool):
    with associated(port) as wire:
        spool.room = False
        refusal = wire.store()
        assert (refusal.Status, refusal.ErrorComment) == (0xA700, "the disk is nearly full")
        assert not spool.partials and not spool.kept
        spool.room = True
        assert wire.store().Status == 0


def test_a_disk_that_fills_in_mid_object_gives_a700_and_leaves_nothing(port, spool):
    with associated(port) as wire, Path("/dev/full").open("wb") as full:
        wire.begin()
        (partial,) = wait_until(lambda: spool.partials)
        (handle,) = (entry for entry in Path("/proc/self/fd").iterdir() if entry.resolve() == partial.resolve())
        os.dup2(full.fileno(), int(handle.name))
        for last in (False, False, False, False, True):
            wire.data(CHUNK, last)
        refusal = wire.response()
    assert (refusal.Status, refusal.ErrorComment) == (0xA700, os.strerror(errno.ENOSPC))
    assert not spool.partials and not spool.kept


def test_a_failed_sync_or_a_missing_scratch_folder_gives_a700(port, spool):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    spool.keep = fail
    with associated(port) as wire:
        assert wire.store().Status == 0xA700
        spool.scratch.rmdir()
        assert wire.store().Status == 0xA700


def test_an_object_past_the_size_limit_gives_a700(spool):
    settings = network_settings(limits={"object_mb": 1})
    with receiving(settings, spool), associated(settings.node.port) as wire:
        assert wire.store(chunks=[CHUNK] * 9).Status == 0xA700
        assert not spool.partials
        assert wire.store(chunks=[CHUNK] * 7).Status == 0


def test_a_large_object_is_never_held_in_memory(port, spool):
    with associated(port) as wire:
        tracemalloc.start()
        status = wire.store(chunks=[CHUNK] * 512).Status
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert status == 0 and spool.kept[0][0].stat().st_size > 64 << 20
    assert peak < 8 << 20
    spool.kept[0][0].unlink()


@pytest.mark.parametrize("ending", ["stalls", "aborts", "releases", "vanishes", "resets", "starts another"])
def test_a_sender_that_stops_in_mid_object_leaves_nothing(spool, ending):
    settings = network_settings(limits={"idle_seconds": 1 if ending == "stalls" else 60})
    with receiving(settings, spool), associated(settings.node.port) as wire:
        wire.begin()
        wire.data(CHUNK)
        wait_until(lambda: spool.partials)
        if ending in ("aborts", "releases"):
            wire.socket.sendall(pdu(ABORT if ending == "aborts" else 5, bytes(4)))
        elif ending == "starts another":
            wire.begin()
        elif ending != "stalls":
            wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", ending == "resets", 0))
            wire.close()
        wait_until(lambda: not spool.partials)
    assert not spool.kept


@pytest.mark.parametrize(
    ("sent", "status"), [(b"../../etc/x\0", 0), (b"\xff\xfe", 0), (b"", 0xC000), (b"1" * 66, 0xC000)]
)
@pytest.mark.filterwarnings("ignore:Invalid value")
def test_an_odd_uid_never_becomes_a_file_name(port, spool, sent, status):
    names, keep = [], spool.keep
    spool.keep = lambda partial, *rest: (names.append(partial), keep(partial, *rest))
    with associated(port) as wire:
        assert wire.store(sent).Status == status
    assert [name.parent for name in names] == [spool.scratch] * (status == 0)


def test_a_command_in_pieces_that_shares_a_pdu_with_its_data_is_understood(port, spool):
    command = store_command(b"1.2.34")
    with associated(port) as wire:
        wire.socket.sendall(pdu(DATA, fragment(1, command[:9]) + fragment(3, command[9:]) + fragment(2, b"tail")))
        assert wire.response().MessageIDBeingRespondedTo == 7
    assert spool.kept[0][0].read_bytes().endswith(b"LIKECASEtail")


@pytest.mark.parametrize("kind", [1, DATA])
def test_a_huge_declared_pdu_is_refused_unread(port, kind):
    with Wire(port) if kind == 1 else associated(port) as wire:
        wire.socket.sendall(struct.pack(">BxL", kind, 0xFFFFFFF0))
        assert wire.hung_up()


def test_an_endless_command_is_refused(port):
    with associated(port) as wire:
        with suppress(ConnectionError):
            for _ in range(40):
                wire.socket.sendall(pdu(DATA, fragment(1, CHUNK)))
        assert wire.hung_up()


@pytest.mark.filterwarnings("ignore::UserWarning", "error::pytest.PytestUnhandledThreadExceptionWarning")
@hypothesis_settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.booleans(), st.lists(st.tuples(st.integers(0, 250), st.integers(0, 255)), min_size=1, max_size=4))
def test_damaged_pdus_cost_only_their_own_association(port, spool, caplog, early, damage):
    stream = bytearray(request() if early else pdu(DATA, fragment(3, store_command(b"1.2.34")) + fragment(2, b"ab")))
    for place, value in damage:
        stream[place % len(stream)] = value
    with Wire(port) if early else associated(port) as wire, suppress(OSError):
        wire.socket.sendall(stream)
        wire.socket.shutdown(socket.SHUT_WR)
        assert any(wire.read() is None for _ in range(5))
    with associated(port) as wire:
        assert wire.store().Status == 0
    wait_until(lambda: not spool.partials)
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


@pytest.mark.parametrize("place", ["negotiation", "storing"])
def test_our_own_bug_is_logged_without_its_text_and_not_blamed_on_the_peer(port, spool, caplog, monkeypatch, place):
    def fail(*_):
        raise ValueError(str(small_object().PatientName))

    spool.keep = fail
    if place == "negotiation":
        monkeypatch.setattr("likecase.network.dimse.storage_scp.chosen_syntax", fail)
    with associated(port) as wire:
        if place == "storing":
            wire.begin()
            wire.data(b"ab", last=True)
            assert wire.hung_up()
            wait_until(lambda: "in this node, an unforeseen ValueError" in caplog.text)
    assert "ValueError in" in caplog.text and "in fail" in caplog.text
    assert "Zebedee" not in caplog.text and "not valid DICOM" not in caplog.text
    wait_until(lambda: not spool.partials)


def test_a_peer_that_breaks_the_protocol_is_logged_with_what_it_did(port, caplog):
    with associated(port) as wire:
        wire.begin()
        wire.begin()
        assert wire.hung_up()
    wait_until(lambda: "not valid DICOM (an interrupted data set)" in caplog.text)


def test_fifty_associations_store_at_once_and_the_next_is_told_to_retry(spool):
    settings = network_settings(limits={"associations": 50})
    with receiving(settings, spool), ExitStack() as stack:
        for _ in range(60):
            stack.enter_context(Wire(settings.node.port))  # Silent probes take no place.
        wires = [stack.enter_context(associated(settings.node.port)) for _ in range(50)]
        assert stack.enter_context(Wire(settings.node.port)).associate() == (REJECTED, bytes([0, 2, 3, 2]))
        for number, wire in enumerate(wires):
            wire.begin(b"1.2.%d" % number)
        for wire in wires:
            wire.data(b"ab", last=True)
        assert [wire.response().Status for wire in wires] == [0] * 50
        wires[0].close()
        wait_until(lambda: stack.enter_context(Wire(settings.node.port)).associate()[0] != REJECTED)
    assert len(set(spool.uids)) == 50


def test_idle_and_silent_callers_are_dropped(spool):
    settings = network_settings(limits={"idle_seconds": 1})
    port = settings.node.port
    with receiving(settings, spool), associated(port) as idle, Wire(port) as silent, Wire(port) as halting:
        halting.socket.sendall(request()[:20])
        assert idle.hung_up() and silent.hung_up() and halting.hung_up()


def test_thousands_of_probes_leave_memory_threads_and_handles_flat(port):
    def probe(count):
        for number in range(count):
            with socket.create_connection((HOST, port)) as connection:
                if number % 100 == 0:
                    connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        with associated(port) as wire:
            assert wire.store().Status == 0

    def handles():
        return len(list(Path("/proc/self/fd").iterdir()))

    threads, opened = threading.active_count(), handles()
    probe(100)
    wait_until(lambda: threading.active_count() <= threads)
    gc.collect()
    objects = len(gc.get_objects())
    probe(3000)
    wait_until(lambda: threading.active_count() <= threads and handles() <= opened)
    gc.collect()
    assert len(gc.get_objects()) < objects + 500


def test_stop_lets_a_store_in_flight_finish_and_ends_idle_associations(spool):
    settings = network_settings()
    port = settings.node.port
    with receiving(settings, spool) as receiver, associated(port) as busy, associated(port) as idle, Wire(port):
        busy.begin()
        wait_until(lambda: spool.partials)
        stopping = threading.Thread(target=receiver.stop)
        stopping.start()
        assert idle.hung_up() and stopping.is_alive()
        busy.data(b"ab", last=True)
        assert busy.response().Status == 0 and busy.hung_up()
        stopping.join(30)
        assert not stopping.is_alive()


def test_a_port_in_use_is_named(port, spool):
    with pytest.raises(LikecaseError, match=f"port {port}: address already in use"):
        StorageScp(network_settings(node={"host": HOST, "port": port}), spool).start()


def test_no_log_holds_a_patient_or_a_uid(program, port, spool, tmp_path, caplog):
    dataset = small_object()
    paths = saved(tmp_path, dataset)
    caplog.set_level(logging.DEBUG)
    storescu(program, port, *paths)
    spool.room = False
    storescu(program, port, *paths)
    assert "Refused an object from PACS" in caplog.text
    assert not any(secret in caplog.text for secret in ("Zebedee", dataset.PatientID, dataset.SOPInstanceUID))
