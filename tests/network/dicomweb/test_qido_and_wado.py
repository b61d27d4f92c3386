import json
import logging
import tracemalloc
from datetime import date
from urllib.parse import parse_qs, urlsplit

import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from likecase.errors import PeerError
from likecase.network.archive import open_archive
from tests.support.network import network_settings, saved, small_object, web_server

STUDY, SERIES = "1.2.840.99.4711", "1.2.840.99.4712"


def archive_at(url, spool, **limits):
    settings = network_settings({"dicomweb_url": url, "fetch": "dicomweb"}, limits=limits)
    return open_archive(settings, settings.peers[0], spool)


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


@pytest.mark.parametrize("fault", ["partial", "too few", "none", "cut", "unended", "not DICOM", "too large", "failed"])
def test_a_faulty_retrieval_is_an_error_that_names_no_uid(spool, content, fault, caplog):
    caplog.set_level(logging.DEBUG)
    response = {
        "partial": multipart(content, content, status=206),
        "too few": multipart(content),
        "none": multipart(),
        "cut": multipart(content, content, **{"Content-Length": 1 << 20}),
        "unended": (*multipart()[:2], multipart(content, content)[2][:-20]),
        "not DICOM": multipart(b"<html>"),
        "too large": multipart(content + bytes(1 << 20)),
        "failed": (500, {}, STUDY.encode()),
    }[fault]
    with holding(response, count=2) as server, pytest.raises(PeerError) as caught:
        archive_at(server.url, spool, object_mb=1).fetch_study(STUDY, {"CT"})
    assert STUDY not in str(caught.value) + caplog.text
    assert not spool.partials


def test_a_part_that_is_too_large_or_not_dicom_costs_only_itself(spool, content):
    response = multipart(b"<html>", content, content + bytes(1 << 20), content)
    with holding(response, count=4) as server, pytest.raises(PeerError, match="not a DICOM Part 10 file"):
        archive_at(server.url, spool, object_mb=1).fetch_study(STUDY, {"CT"})
    assert [path.read_bytes() for path, _, _ in spool.kept] == [content] * 2 and not spool.partials


def test_a_large_object_is_never_held_in_memory(spool, content):
    with holding(multipart(content + bytes(48 << 20))) as server:
        tracemalloc.start()
        archive_at(server.url, spool).fetch_study(STUDY, {"CT"})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert spool.kept[0][0].stat().st_size == len(content) + (48 << 20) and peak < 8 << 20
    spool.kept[0][0].unlink()
