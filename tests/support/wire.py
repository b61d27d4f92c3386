"""A sender that can stop anywhere in an object, made of pynetdicom's encoders and a plain socket."""

import socket
import struct
from io import BytesIO

from pydicom import Dataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian
from pynetdicom import build_context
from pynetdicom.dsutils import decode, encode
from pynetdicom.pdu import A_ASSOCIATE_RQ
from pynetdicom.pdu_primitives import A_ASSOCIATE, ImplementationClassUIDNotification, MaximumLengthNotification

from tests.support.peers import HOST

ACCEPTED, REJECTED, DATA, ABORT = 2, 3, 4, 7


def pdu(kind, body):
    return struct.pack(">BxL", kind, len(body)) + body


def fragment(flags, content, context_id=1):
    return struct.pack(">LBB", len(content) + 2, context_id, flags) + content


def request(calling="PACS", called="LIKECASE"):
    primitive = A_ASSOCIATE()
    primitive.application_context_name = "1.2.840.10008.3.1.1.1"
    primitive.calling_ae_title, primitive.called_ae_title = calling, called
    context = build_context(CTImageStorage, ExplicitVRLittleEndian)
    context.context_id = 1
    primitive.presentation_context_definition_list = [context]
    length, implementation = MaximumLengthNotification(), ImplementationClassUIDNotification()
    implementation.implementation_class_uid = "1.2.3"
    primitive.user_information = [length, implementation]
    return A_ASSOCIATE_RQ(primitive).encode()


def store_command(uid):
    """The UID is packed as it is, since pydicom would object to some."""
    command = Dataset()
    command.AffectedSOPClassUID = CTImageStorage
    command.CommandField, command.MessageID, command.Priority, command.CommandDataSetType = 1, 7, 0, 0
    return encode(command, True, True) + struct.pack("<HHL", 0, 0x1000, len(uid)) + uid


class Wire:
    def __init__(self, port):
        self.socket = socket.create_connection((HOST, port), timeout=30)
        self._stream = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._stream.close()
        self.socket.close()

    def read(self):
        """The next PDU's type and body, or None once the node has hung up."""
        try:
            header = self._stream.read(6)
        except ConnectionError:
            return None
        return (header[0], self._stream.read(struct.unpack(">xxL", header)[0])) if header else None

    def hung_up(self):
        reply = self.read()
        return reply is None or (reply[0] == ABORT and self.read() is None)

    def associate(self, **titles):
        self.socket.sendall(request(**titles))
        return self.read()

    def begin(self, uid=b"1.2.34"):
        self.socket.sendall(pdu(DATA, fragment(3, store_command(uid))))

    def data(self, content, last=False):
        self.socket.sendall(pdu(DATA, fragment(2 * last, content)))

    def response(self):
        kind, body = self.read()
        assert kind == DATA
        return decode(BytesIO(body[6:]), True, True)

    def store(self, uid=b"1.2.34", chunks=(b"\0\0",)):
        self.begin(uid)
        for chunk in chunks:
            self.data(chunk)
        self.data(b"", last=True)
        return self.response()


def associated(port):
    wire = Wire(port)
    assert wire.associate()[0] == ACCEPTED
    return wire
