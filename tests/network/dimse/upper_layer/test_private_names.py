"""These fail when a new pynetdicom moves something that the upper layer relies on."""

import ast
import inspect
import socket
import threading
import time
from io import BytesIO

import pytest
from pydicom.uid import UID, CTImageStorage, ExplicitVRLittleEndian
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RSP
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import create_file_meta, encode, encode_file_meta
from pynetdicom.fsm import TRANSITION_TABLE
from pynetdicom.transport import AssociationSocket

from likecase.network.dimse.upper_layer import protocol, store_provider
from likecase.network.dimse.upper_layer.association import SocketAssociation
from likecase.network.dimse.upper_layer.dul import DulProvider
from likecase.network.dimse.upper_layer.transport import BufferedSocket
from likecase.network.sender import send
from tests.support.network import network_settings, receiving, saved, small_object
from tests.support.wire import associated

OVERRIDES = {
    BufferedSocket: "connect close ready send",
    DulProvider: "run_reactor send_pdu kill_dul stop_dul idle_timer_expired _send _process_recv_primitive "
    "_is_transport_event _read_pdu_data",
    store_provider.StoreProvider: "send_msg get_msg",
    SocketAssociation: "_bind_defaults",
}


@pytest.mark.parametrize("subclass", OVERRIDES)
def test_each_override_still_overrides_something(subclass):
    assert set(OVERRIDES[subclass].split()) <= set(vars(subclass)) & set(dir(subclass.__base__))


ASSIGNED = {
    BufferedSocket: {"socket"},
    DulProvider: {"_run_loop_delay"},
    store_provider.StoreProvider: set(),
    SocketAssociation: {"dimse", "dul", "acse_timeout", "dimse_timeout", "network_timeout", "_is_paused"},
}


def attributes_of_self(cls, use):
    nodes = ast.walk(ast.parse(inspect.getsource(cls)))
    uses = (node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, use))
    return {node.attr for node in uses if ast.unparse(node.value) == "self"}


@pytest.mark.parametrize("subclass", ASSIGNED)
def test_each_name_that_is_only_assigned_is_still_read_by_pynetdicom(subclass):
    """Assigning to a name that has moved would raise nothing, and a new private name could collide with ours."""
    ours, base = attributes_of_self(subclass, ast.Store), subclass.__base__
    assert ours & (attributes_of_self(base, ast.Load) | set(vars(base))) == ASSIGNED[subclass]
    assert ours - attributes_of_self(subclass, ast.Load) <= ASSIGNED[subclass] | {"daemon", "failure"}


def test_the_states_and_events_keep_their_meaning():
    assert TRANSITION_TABLE["Evt10", protocol.ESTABLISHED] == "DT-2"
    assert TRANSITION_TABLE[protocol.CLOSED, protocol.ESTABLISHED] == "AA-4"
    assert TRANSITION_TABLE[protocol.INVALID_PDU, protocol.ESTABLISHED] == "AA-8"
    assert TRANSITION_TABLE["Evt14", protocol.RELEASE_REQUESTED] == "AR-4"


@pytest.mark.parametrize("uid", ["1.2.3", "1.2.34"])
@pytest.mark.parametrize(("status", "comment"), [(0, ""), (0xA700, "odd"), (0xA700, "even")])
def test_the_packed_response_and_file_meta_equal_the_libraries(uid, status, comment):
    primitive, message = C_STORE(), C_STORE_RSP()
    primitive.AffectedSOPClassUID, primitive.AffectedSOPInstanceUID = CTImageStorage, uid
    primitive.MessageIDBeingRespondedTo, primitive.Status, primitive.ErrorComment = 7, status, comment or None
    primitive.DataSet = BytesIO()
    message.primitive_to_message(primitive)
    packed = store_provider.store_response(CTImageStorage.encode(), uid.encode(), b"\7\0", status, comment)
    assert packed == encode(message.command_set, True, True)
    meta = create_file_meta(
        sop_class_uid=CTImageStorage,
        sop_instance_uid=UID(uid),
        transfer_syntax=ExplicitVRLittleEndian,
        implementation_uid=store_provider.IMPLEMENTATION_UID,
        implementation_version=store_provider.IMPLEMENTATION_VERSION,
    )
    header = store_provider.file_header(CTImageStorage.encode(), uid.encode(), ExplicitVRLittleEndian)
    assert header == bytes(128) + b"DICM" + encode_file_meta(meta)


def test_both_roles_use_nodelay_and_a_store_bypasses_the_slow_paths(spool, tmp_path, monkeypatch):
    nodelay, passed_on, real_send, real_receive = {}, [], BufferedSocket.send, DIMSEServiceProvider.receive_primitive

    def noting_send(link, data):
        nodelay[link.assoc.mode] = link.connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        real_send(link, data)

    def noting_receive(dimse, primitive):
        passed_on.append(dimse.assoc.mode)
        real_receive(dimse, primitive)

    monkeypatch.setattr(BufferedSocket, "send", noting_send)
    monkeypatch.setattr(DIMSEServiceProvider, "receive_primitive", noting_receive)
    monkeypatch.delattr(AssociationSocket, "recv")
    settings = network_settings({"ae_title": "LIKECASE"})
    itself = settings.peers[0].model_copy(update={"port": settings.node.port})
    with receiving(settings, spool):
        assert len(list(send(settings, itself, saved(tmp_path, small_object(side=600))))) == 1
    assert nodelay.keys() == {"requestor", "acceptor"} and all(nodelay.values())
    assert passed_on == ["requestor"]


def test_an_idle_association_waits_instead_of_polling(spool, monkeypatch):
    settings, naps, sleep, before = network_settings(), [], time.sleep, set(threading.enumerate())
    with receiving(settings, spool), associated(settings.node.port):
        monkeypatch.setattr(time, "sleep", lambda span: (naps.append(threading.current_thread()), sleep(span)))
        sleep(0.5)
        count = sum(thread not in before for thread in naps)
    assert count < 30  # pynetdicom's own two loops take up to a thousand.
