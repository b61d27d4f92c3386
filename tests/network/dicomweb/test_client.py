import json
import logging
import socket
from datetime import date
from urllib.parse import parse_qs, urlsplit

import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from likecase.errors import PeerError
from likecase.network.archive import open_archive
from likecase.network.sender import echo
from tests.support.network import network_settings, saved, small_object, web_server
from tests.support.peers import HOST, free_port

STUDY, SERIES = "1.2.840.99.4711", "1.2.840.99.4712"
EMPTY = (204, {}, b"")


def archive_at(url, spool, **limits):
    settings = network_settings({"dicomweb_url": url, "fetch": "dicomweb"}, limits=limits)
    return open_archive(settings, settings.peers[0], spool)


def probe(url, **limits):
    settings = network_settings({"dicomweb_url": url}, limits=limits)
    echo(settings, settings.peers[0])


def matches(*rows):
    body = [{tag: {"Value": [value]} for tag, value in row.items()} for row in rows]
    return 200, {"Content-Type": "application/dicom+json"}, json.dumps(body).encode()


def multipart(*contents, status=200, **headers):
    body = b"".join(b"--B\r\nContent-Type: application/dicom\r\n\r\n" + content + b"\r\n" for content in contents)
    return status, {"Content-Type": "multipart/related; boundary=B", **headers}, body + b"--B--"


def holding(series, instance=None, count=1):
    """A server that lists one CT series, and ignores offsets."""

    def answer(path):
        if "?" in path:
            return matches({"0020000D": STUDY, "0020000E": SERIES, "00080060": "CT", "00201209": count})
        return instance if "/instances/" in path else series

    return web_server(answer)


@pytest.fixture
def content(tmp_path):
    return saved(tmp_path, small_object())[0].read_bytes()


def test_short_pages_are_followed_to_the_end(spool):
    studies = [f"1.2.{number}" for number in range(10, 35)]

    def answer(path):
        query = parse_qs(urlsplit(path).query)
        held = studies if "ModalitiesInStudy" in query else [*studies, "1.3"]
        return matches(*({"0020000D": study} for study in held[int(query.get("offset", [0])[0]) :][:10]))

    with web_server(answer) as server:
        assert archive_at(server.url, spool).studies(date(2024, 5, 6), "CT") == studies


def test_files_are_kept_byte_for_byte_even_when_damaged(spool, content):
    with holding(multipart(content, content[:-40]), count=2) as server:
        assert archive_at(server.url, spool).fetch_study(STUDY, {"CT"}) == 2
    assert [path.read_bytes() for path, _, _ in spool.kept] == [content, content[:-40]]


def test_an_image_in_a_syntax_that_does_not_decode_is_asked_for_again_uncompressed(spool, content, tmp_path):
    dataset = small_object(syntax=uid.JPEGExtended12Bit, PixelData=encapsulate([b"jpeg"]))
    with holding(multipart(saved(tmp_path, dataset)[0].read_bytes()), multipart(content)) as server:
        assert archive_at(server.url, spool).fetch_study(STUDY, {"CT"}) == 1
    assert spool.kept[0][0].read_bytes() == content


@pytest.mark.parametrize("fault", ["partial", "too few", "none", "cut", "not DICOM", "too large", "failed"])
def test_a_faulty_retrieval_is_an_error_that_names_no_uid(spool, content, fault, caplog):
    caplog.set_level(logging.DEBUG)
    response = {
        "partial": multipart(content, content, status=206),
        "too few": multipart(content),
        "none": multipart(),
        "cut": multipart(content, content, **{"Content-Length": 1 << 20}),
        "not DICOM": multipart(b"<html>"),
        "too large": multipart(content + bytes(1 << 20)),
        "failed": (500, {}, STUDY.encode()),
    }[fault]
    with holding(response, count=2) as server, pytest.raises(PeerError) as caught:
        archive_at(server.url, spool, object_mb=1).fetch_study(STUDY, {"CT"})
    assert STUDY not in str(caught.value) + caplog.text
    assert not spool.partials


def test_a_redirect_is_followed_only_on_the_same_server():
    with web_server(lambda _: EMPTY) as other:
        with web_server(lambda path: EMPTY if path == "/moved" else (307, {"Location": "/moved"}, b"")) as server:
            probe(server.url)
            assert server.paths[-1] == "/moved"
        with web_server(lambda _: (307, {"Location": other.url}, b"")) as server, pytest.raises(PeerError) as caught:
            probe(server.url)
    assert "redirects to another server" in str(caught.value) and not other.paths


def test_a_proxy_in_the_environment_is_not_used(monkeypatch):
    with web_server(lambda _: EMPTY) as proxy, web_server(lambda _: EMPTY) as server:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        probe(server.url)
    assert server.paths and not proxy.paths


def test_a_server_that_is_down_hangs_or_is_not_dicomweb_is_named():
    with pytest.raises(PeerError, match="cannot reach PACS"):
        probe(f"http://{HOST}:{free_port()}")
    with socket.create_server((HOST, 0)) as silent, pytest.raises(PeerError, match="did not answer in time"):
        probe(f"http://{HOST}:{silent.getsockname()[1]}", idle_seconds=0.3)
    with web_server(lambda _: (200, {}, b"<html>")) as server, pytest.raises(PeerError, match="as a DICOMweb server"):
        probe(server.url)
    with pytest.raises(PeerError, match="Check dicomweb_url"):
        probe("no scheme")
