import socket
import time

import hl7
import pytest
import trustme

from likecase.errors import PeerError, SettingsError
from likecase.network.dimse.storage_scp import StorageScp
from likecase.network.sender import echo, send
from likecase.network.tls import tls_context
from likecase.settings import TlsSettings
from tests.support.hl7 import RESULT, acknowledgement, hl7_listening
from tests.support.network import network_settings, receiving, saved, small_object, web_server
from tests.support.peers import HOST, free_port, stand_in_pacs, storescp, storescu
from tests.support.wire import Wire


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """[tls] sections that all trust the hospital's authority."""
    folder = tmp_path_factory.mktemp("keys")
    hospital, stranger = (trustme.CA(key_type=trustme.KeyType.RSA) for _ in range(2))
    hospital.cert_pem.write_to_path(folder / "trusted.pem")
    sections = {}
    for name, authority, host in [
        ("good", hospital, HOST),
        ("misnamed", hospital, "x.test"),
        ("wrong", stranger, HOST),
    ]:
        issued = authority.issue_cert(host, key_type=trustme.KeyType.RSA)
        sections[name] = {"key": folder / f"{name}.key", "certificate": folder / f"{name}.pem"}
        issued.private_key_pem.write_to_path(sections[name]["key"])
        issued.cert_chain_pems[0].write_to_path(sections[name]["certificate"])
    return {name: {**files, "trusted": folder / "trusted.pem"} for name, files in sections.items()}


def dcmtk_options(section):
    return ["+tls", section["key"], section["certificate"], "+cf", section["trusted"]]


def test_dcmtk_stores_over_tls_while_another_handshake_stalls(program, keys, spool, tmp_path):
    settings, dataset = network_settings(tls=keys["good"], limits={"connect_seconds": 120}), small_object(side=600)
    with receiving(settings, spool), Wire(settings.node.port) as stalled:
        stalled.socket.sendall(b"\x16\x03\x01")
        sender = storescu(
            program, settings.node.port, "-ta", 20, *dcmtk_options(keys["good"]), *saved(tmp_path, dataset)
        )
    assert sender.returncode == 0, sender.stderr
    assert spool.datasets == [dataset]


@pytest.mark.parametrize("caller", ["wrong certificate", "no certificate", "no TLS"])
def test_a_caller_without_a_trusted_certificate_is_refused(program, keys, spool, tmp_path, caller):
    options = {
        "wrong certificate": dcmtk_options(keys["wrong"]),
        "no certificate": ["+tla", "+cf", keys["good"]["trusted"]],
        "no TLS": [],
    }[caller]
    settings, heard = network_settings(tls=keys["good"]), []
    with receiving(settings, spool, heard.append):
        assert storescu(program, settings.node.port, *options, *saved(tmp_path, small_object())).returncode != 0
    assert not spool.kept and "tls.trusted" in heard[0]


def test_the_port_stays_plain_when_tls_is_only_for_calling(program, keys, spool, tmp_path):
    settings = network_settings(tls={**keys["good"], "required": False})
    with receiving(settings, spool):
        assert storescu(program, settings.node.port, *saved(tmp_path, small_object())).returncode == 0


def test_the_node_stores_to_dcmtk_over_tls(program, keys, tmp_path):
    paths = saved(tmp_path, small_object(side=600), small_object())
    with storescp(program, tmp_path / "got", *dcmtk_options(keys["good"])) as port:
        settings = network_settings({"port": port, "tls": True}, tls=keys["good"])
        assert list(send(settings, settings.peers[0], paths)) == paths
    assert len(list((tmp_path / "got").iterdir())) == 2


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [("good", "wrong", "not trusted"), ("good", "misnamed", "mismatch"), ("wrong", "good", "tls.certificate|TLS")],
)
def test_a_wrong_certificate_on_either_side_stops_a_call(program, keys, tmp_path, ours, theirs, cause):
    with storescp(program, tmp_path / "got", *dcmtk_options(keys[theirs])) as port:
        settings = network_settings({"port": port, "tls": True}, tls=keys[ours])
        with pytest.raises(PeerError, match=cause):
            echo(settings, settings.peers[0])


def test_a_peer_set_to_tls_is_never_called_in_the_clear(keys):
    with stand_in_pacs() as pacs:
        settings = network_settings({"port": pacs.port, "tls": True}, tls=keys["good"], limits={"connect_seconds": 1})
        with pytest.raises(PeerError, match="no TLS with PACS"):
            echo(settings, settings.peers[0])
    assert not pacs.proposals


def test_dicomweb_uses_the_tls_files_on_both_sides(keys):
    def call(section):
        settings = network_settings({"dicomweb_url": server.url, "tls": bool(section)}, tls=section)
        echo(settings, settings.peers[0])

    with web_server(lambda _: (204, {}, b""), tls_context(TlsSettings(**keys["good"]), server=True)) as server:
        with pytest.raises(PeerError, match="no TLS"):
            call(None)
        with pytest.raises(PeerError):
            call(keys["wrong"])
        assert not server.paths
        call(keys["good"])
        assert len(server.paths) == 1


@pytest.mark.parametrize("fault", ["key", "trusted"])
def test_a_bad_tls_file_is_named_at_the_start(keys, spool, fault):
    settings = network_settings(tls={**keys["good"], fault: keys["wrong"]["key"]})
    with pytest.raises(SettingsError, match=f"tls.{fault}"):
        StorageScp(settings, spool).start()


def test_hl7_over_tls_takes_only_a_caller_with_a_trusted_certificate(keys, spool, caplog):
    settings = network_settings(tls=keys["good"], hl7={"hosts": [HOST], "port": free_port(), "tls": True})

    def tell(section):
        with socket.create_connection((HOST, settings.hl7.port), 30) as connection:
            if not section:
                return acknowledgement(connection, RESULT)
            with tls_context(TlsSettings(**section), server=False).wrap_socket(
                connection, server_hostname=HOST
            ) as secured:
                time.sleep(0.6)  # Longer than the listener's wait between looks at its timers
                return acknowledgement(secured, RESULT)

    with hl7_listening(settings, spool):
        assert tell(keys["good"])[0] == "AA"
        for section in (keys["wrong"], None):
            with pytest.raises((OSError, hl7.ParseException)):
                tell(section)
    assert len(spool.messages) == 1 and "The caller must use TLS" in caplog.text


def test_hl7_over_tls_needs_certificates():
    with pytest.raises(ValueError, match=r"hl7\.tls = true needs a \[tls\] section"):
        network_settings(hl7={"hosts": [HOST], "tls": True})
