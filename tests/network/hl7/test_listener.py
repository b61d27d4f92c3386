import contextlib
import errno
import logging
import socket
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

from hl7.client import MLLPClient

from likecase.cases import Origin
from likecase.network.hl7.mllp import END, START
from likecase.network.hl7.segments import MAX_MESSAGE_BYTES
from tests.support.hl7 import (
    MERGE,
    PID,
    RESULT,
    acknowledgement,
    hl7_listening,
    message,
    obr,
    obx,
)
from tests.support.network import network_settings
from tests.support.peers import HOST, free_port, wait_until


@contextlib.contextmanager
def listening(spool, hosts=("localhost",), **limits):
    """Yields a connected client, which also has the `counted` outcomes and a way to `connect` once more."""
    settings = network_settings(hl7={"port": free_port(), "hosts": hosts}, limits=limits)
    with hl7_listening(settings, spool) as counted, MLLPClient(HOST, settings.hl7.port) as client:
        client.socket.settimeout(30)
        client.counted, client.connect = counted, lambda: socket.create_connection((HOST, settings.hl7.port), 30)
        yield client
    assert not spool.partials


def is_closed(connection):
    with contextlib.suppress(ConnectionError):
        return connection.recv(1) == b""
    return True


def test_results_and_merges_are_kept_and_other_types_only_acknowledged(spool):
    with listening(spool) as client:
        for raw in (RESULT, message(PID, kind="ADT^A08"), MERGE):
            assert acknowledgement(client.socket, raw) == ("AA", "C1", "")
    assert spool.messages == [(RESULT, Origin(HOST)), (MERGE, Origin(HOST))]


def test_a_message_that_cannot_be_kept_is_rejected_and_a_bad_one_is_an_error(spool, caplog):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    caplog.set_level(logging.DEBUG)
    with listening(spool) as client:
        assert acknowledgement(client.socket, message(PID, obx("x"))) == ("AE", "C1", "the result has no OBR segment")
        assert acknowledgement(client.socket, b"Zebedee")[0] == "AR"
        assert acknowledgement(client.socket, RESULT + bytes(MAX_MESSAGE_BYTES)) == (
            "AE",
            "C1",
            "the message is larger than 16 MB",
        )
        spool.room = False
        assert acknowledgement(client.socket, RESULT) == ("AR", "C1", "the disk is nearly full")
        spool.room, spool.keep_message = True, fail
        assert acknowledgement(client.socket, RESULT)[0] == "AR"
    assert not spool.messages
    assert "Zebedee" not in caplog.text and "ZQ4711" not in caplog.text


def test_frames_may_be_split_joined_or_abandoned(spool):
    stream = b"noise" + START + b"MSH|given up" + (START + RESULT + END + b"\r") * 2
    with listening(spool) as client:
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in range(0, len(stream), 7):
            client.socket.sendall(stream[start : start + 7])
        client.socket.sendall(stream + START + RESULT)
        client.socket.shutdown(socket.SHUT_WR)
        with client.socket.makefile("rb") as replies:
            assert replies.read().count(b"MSA|AA|C1") == 4
    assert [raw for raw, _ in spool.messages] == [RESULT] * 4


def test_an_unlisted_host_is_dropped_and_logged(spool, caplog):
    with listening(spool, hosts=("127.0.0.2",)) as client:
        client.socket.sendall(START + RESULT + END + b"\r")
        assert is_closed(client.socket)
    assert not spool.messages and f'add "{HOST}" to hosts' in caplog.text


def test_a_stalled_sender_is_dropped(spool):
    with listening(spool, idle_seconds=0.3) as client:
        client.socket.sendall(START + RESULT)
        assert is_closed(client.socket)


def test_every_message_is_counted_and_one_that_teaches_nothing_is_logged(spool, caplog):
    sent = {
        "report": (RESULT, ""),
        "id_change": (MERGE, ""),
        "preliminary": (message(PID, obr("P"), obx("Text.", "P")), "do not mark the result as final"),
        "no_text": (message(PID, obr(), obx("^application^pdf^Base64^QUJD", kind="ED")), "holds no text"),
        "no_id_change": (message("PID|||A", "MRG|A", kind="ADT^A47"), "changes no ID"),
        "link_or_move": (message(PID, "MRG|B", kind="ADT^A44"), "ADT A44 links or moves"),
        "other_type": (message(PID, kind="MDM^T02"), "messages MDM T02 are not read"),
        "error": (message(PID), "no OBR"),
        "rejected": (b"junk", "does not start with an MSH"),
    }
    with listening(spool) as client:
        codes = [acknowledgement(client.socket, raw)[0] for raw, _ in sent.values()]
        assert client.counted == list(sent) and codes == ["AA"] * 7 + ["AE", "AR"]
    reasons = [reason for _, reason in sent.values() if reason]
    assert all(reason in logged for reason, logged in zip(reasons, caplog.messages, strict=True))
    assert len(spool.messages) == 3


def test_our_own_bug_costs_only_its_message(spool, caplog, monkeypatch):
    monkeypatch.setattr("likecase.network.hl7.messages.read_merges", lambda segments, _: {}[segments[2].value(5)])
    with listening(spool) as client:
        assert acknowledgement(client.socket, MERGE)[0] == "AE"
        assert acknowledgement(client.socket, RESULT)[0] == "AA"
    assert "KeyError in" in caplog.text and "Zebedee" not in caplog.text


def test_a_connection_stays_open_before_and_between_messages(spool):
    with listening(spool, idle_seconds=0.1) as client:
        for _ in range(2):
            time.sleep(0.7)
            assert acknowledgement(client.socket, RESULT)[0] == "AA"


def test_the_connection_that_has_been_idle_longest_makes_way_for_a_new_one(spool):
    with listening(spool, associations=2) as client:
        assert acknowledgement(client.socket, RESULT)[0] == "AA"
        with client.connect() as busy:
            busy.sendall(START + RESULT)
            wait_until(lambda: spool.partials)
            with client.connect() as third:
                assert acknowledgement(third, MERGE)[0] == "AA" and is_closed(client.socket)
            busy.sendall(END + b"\r")
            assert b"MSA|AA" in busy.recv(4096)


def test_a_long_message_is_never_held_in_memory_by_the_listener(spool):
    chunk = bytes(1 << 16)
    with listening(spool) as client:
        tracemalloc.start()
        client.socket.sendall(START + RESULT)
        for _ in range(300):
            client.socket.sendall(chunk)
        client.socket.sendall(END + b"\r")
        assert b"larger than 16 MB" in client.socket.recv(4096)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 4 << 20


def test_many_senders_at_once_are_each_acknowledged(spool):
    def send(number):
        with client.connect() as connection:
            return acknowledgement(connection, message(PID, obr(), obx(f"Text {number}."), control=str(number)))

    with listening(spool) as client, ThreadPoolExecutor(10) as pool:
        assert list(pool.map(send, range(30))) == [("AA", str(number), "") for number in range(30)]
    assert len(set(spool.messages)) == 30
