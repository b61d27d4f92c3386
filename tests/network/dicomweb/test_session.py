import socket

import pytest

from likecase.errors import PeerError
from likecase.network.sender import echo
from tests.support.network import network_settings, web_server
from tests.support.peers import HOST, free_port

EMPTY = (204, {}, b"")


def probe(url, **limits):
    settings = network_settings({"dicomweb_url": url}, limits=limits)
    echo(settings, settings.peers[0])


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


def test_our_own_bug_is_not_blamed_on_the_server(monkeypatch):
    monkeypatch.setattr("likecase.network.dicomweb.qido.read_json", lambda body: {}["oops"])
    with web_server(lambda _: (200, {}, b"[]")) as server, pytest.raises(KeyError):
        probe(server.url)


def test_a_search_result_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("likecase.network.dicomweb.qido.MAX_PAGE_MB", 1)
    with (
        web_server(lambda _: (200, {}, b"[" + b" " * (1 << 20) + b"]")) as server,
        pytest.raises(PeerError, match="1 MB"),
    ):
        probe(server.url)
