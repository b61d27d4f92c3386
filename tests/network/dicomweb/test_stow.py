import json
from contextlib import suppress

import pytest

from likecase.errors import PeerError
from likecase.network.sender import send
from tests.support.network import network_settings, saved, small_object, web_server

UID = "1.2.840.99.4713"
JSON, XML = "application/dicom+json", "application/dicom+xml"
STORED, FAILED, OTHER_FAILURES = "00081199", "00081198", "0008119A"


def in_json(sequence, uid=UID, reason=None):
    item = {"00081155": {"vr": "UI", "Value": [uid]}, "00081197": {"vr": "US", "Value": [reason]}}
    return json.dumps({sequence: {"vr": "SQ", "Value": [item]}}).encode()


def in_xml(sequence, reason=""):
    item = "".join(
        f'<DicomAttribute tag="{tag}"><Value number="1">{value}</Value></DicomAttribute>'
        for tag, value in (("00081155", UID), ("00081197", reason))
    )
    attribute = f'<DicomAttribute tag="{sequence}" vr="SQ"><Item number="1">{item}</Item></DicomAttribute>'
    return f'<NativeDicomModel xmlns="http://dicom.nema.org/PS3.19/models/NativeDICOM">{attribute}</NativeDicomModel>'.encode()


def sending(server, paths):
    settings = network_settings({"dicomweb_url": server.url})
    return send(settings, settings.peers[0], paths)


@pytest.fixture
def paths(tmp_path):
    return saved(tmp_path, small_object(SOPInstanceUID=UID))


@pytest.mark.parametrize(
    ("code", "media_type", "body"),
    [
        (200, JSON, in_json(STORED)),
        (200, "Application/JSON; charset=utf-8", b"[" + in_json(STORED) + b"]"),
        (202, JSON, in_json(STORED)),
        (200, XML + "; charset=utf-8", in_xml(STORED)),
        (200, JSON, b"{}"),
        (409, JSON, in_json(FAILED, reason=0x0111)),
    ],
)
def test_an_object_counts_as_stored_when_the_server_says_so(paths, code, media_type, body):
    posted = []
    with web_server(lambda _, sent: posted.append(sent) or (code, {"Content-Type": media_type}, body)) as server:
        assert list(sending(server, paths)) == paths
    assert server.paths == ["/web/studies"] and paths[0].read_bytes() in posted[0]


@pytest.mark.parametrize(
    ("code", "media_type", "body", "cause"),
    [
        (202, JSON + "; charset=utf-8", in_json(FAILED, reason=0xA700), "status A700"),
        (200, JSON, in_json(FAILED), "no reason"),
        (202, XML, in_xml(FAILED, 0x0110), "status 0110"),
        (202, JSON, in_json(OTHER_FAILURES, reason=0xC000), "status C000"),
        (409, JSON, in_json(FAILED, reason=0xA900), "status A900"),
        (409, JSON, in_json(STORED), "HTTP status 409"),
        (413, "text/html", b"<html>Too large</html>", "HTTP status 413"),
        (200, JSON, in_json(STORED, "1.2.3"), "does not list it"),
        (202, JSON, b"{}", "does not list it"),
        (200, "application/json", b"{}", "does not list it"),
        (200, "text/html", b"<html>Log in</html>", "as a DICOMweb server"),
        (200, "application/xhtml+xml", b"<html>Log in</html>", "as a DICOMweb server"),
        (200, "application/json", b'{"error": "log in"}', "as a DICOMweb server"),
        (200, JSON, in_json(STORED)[:-9], "as a DICOMweb server"),
        (200, JSON, b'{"00081198": {"Value": ["x"]}}', "as a DICOMweb server"),
        (204, "text/plain", b"", "as a DICOMweb server"),
        (503, JSON, b"{}", "HTTP status 503"),
    ],
)
def test_any_other_response_is_a_failure_with_its_cause(paths, code, media_type, body, cause):
    answer = (code, {"Content-Type": media_type}, body)
    with web_server(lambda *_: answer) as server, pytest.raises(PeerError, match=cause):
        next(sending(server, paths))


def test_a_redirect_to_a_login_page_is_a_failure(paths):
    login, moved = (200, {"Content-Type": "text/html"}, b"Log in"), (302, {"Location": "/login"}, b"")
    with web_server(lambda _, *posted: moved if posted else login) as server, pytest.raises(PeerError):
        next(sending(server, paths))


def test_an_object_that_the_server_fails_on_does_not_hold_back_the_next(paths, tmp_path):
    def answer(_, sent):
        return (200, {"Content-Type": JSON}, in_json(STORED)) if UID.encode() in sent else (500, {}, b"")

    stored = []
    with web_server(answer) as server, suppress(PeerError):
        stored.extend(sending(server, saved(tmp_path, small_object()) + paths))
    assert stored == paths
