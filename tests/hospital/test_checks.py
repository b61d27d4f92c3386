import socket

import pytest

from likecase.cases import Origin
from likecase.operations import checks
from tests.support.hospital import keep_to_loopback
from tests.support.node import arrive, likecase, make_home, work
from tests.support.peers import HOST, free_port, orthanc, stand_in_pacs


def faults(home):
    return {one.name: f"{one.outcome}: {one.detail}" for one in checks.run_checks(home) if one.outcome != "ok"}


@pytest.fixture(scope="module")
def pacs():
    with stand_in_pacs() as pacs:
        yield pacs


def test_check_passes_beside_orthanc_and_fails_once_it_is_gone(program, tmp_path):
    with orthanc(program, tmp_path / "pacs", {"LIKECASE": free_port()}) as pacs:
        web = {"ae_title": "WEB", "host": HOST, "fetch": "dicomweb", "dicomweb_url": pacs.dicomweb_url}
        home = make_home(tmp_path / "home", peers=[{"ae_title": "ORTHANC", "host": HOST, "port": pacs.port}, web])
        lines = likecase(home.path, "check").stdout.splitlines()
    assert {line.split()[0] for line in lines} == {"ok"}
    assert sum("answers queries" in line for line in lines) == 2
    done = likecase(home.path, "check", check=False)
    assert done.returncode and "Peer 1, ORTHANC; Peer 2, WEB" in done.stderr


@pytest.mark.parametrize(
    ("sections", "name", "words"),
    [
        ({"node": {"trial": True}}, "Settings", "warning: trial mode"),
        ({"peers": [{"ae_title": "PACS", "host": HOST}]}, "Settings", "failed: no peer has a port"),
        ({"limits": {"free_disk_mb": 2**40}}, "Disk", "objects are refused"),
        ({"tls": dict.fromkeys(("certificate", "key", "trusted"), "absent.pem")}, "TLS", "absent.pem"),
        ({"text": {"terminologies": ["absent.toml"]}}, "Models", "absent.toml"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, pacs, sections, name, words):
    found = faults(make_home(tmp_path / "home", pacs.port, **sections))
    assert list(found) == [name] and words in found[name]


def test_ports_in_use_an_open_folder_and_failed_work_are_found(tmp_path, pacs):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        ports = {"node": {"port": port}, "hl7": {"hosts": [HOST], "port": port}, "console": {"port": port}}
        home = make_home(tmp_path / "home", pacs.port, **ports)
        home.path.chmod(0o755)
        arrive(home.inbox, b"no DICOM", "1.2.3", Origin("PACS"))
        work(home)
        found = faults(home)
    advice = {"Folder": "chmod 700", "Port": "node.port", "HL7 port": "hl7.port"}
    advice |= {"Console port": "without its console", "Work": "likecase jobs"}
    assert list(found) == list(advice)
    assert all(words in found[name] for name, words in advice.items())


def test_a_pacs_that_cannot_be_queried_is_a_warning_and_one_that_rejects_the_title_a_failure(tmp_path):
    with stand_in_pacs() as store_only, stand_in_pacs(require_calling_aet=["OTHER"]) as strict:
        peers = [
            {"ae_title": "PACS", "host": HOST, "port": store_only.port},
            {"ae_title": "STRICT", "host": HOST, "port": strict.port, "fetch": "none"},
        ]
        found = faults(make_home(tmp_path / "home", peers=peers))
    assert list(found) == ["Fetching from PACS", "Peer 2, STRICT"]
    assert found["Fetching from PACS"].startswith("warning") and 'fetch = "none"' in found["Fetching from PACS"]
    assert found["Peer 2, STRICT"].startswith("failed") and "LIKECASE" in found["Peer 2, STRICT"]


def test_a_missing_decoder_is_named(tmp_path, pacs, monkeypatch):
    monkeypatch.setattr(checks.get_decoder("1.2.840.10008.1.2.4.80"), "_available", {})
    assert "JPEG-LS Lossless" in faults(make_home(tmp_path / "home", pacs.port))["Decoders"]


def test_a_home_without_peers_or_with_a_misspelt_key_says_what_to_change(tmp_path):
    settings = tmp_path / "home" / "likecase.toml"
    likecase(settings.parent, "init", "--port", free_port())
    keep_to_loopback(settings)
    assert "add a [[peers]] block" in likecase(settings.parent, "check", check=False).stdout
    settings.write_text("[node]\nprot = 104")
    assert "node.prot: unknown key" in likecase(settings.parent, "check", check=False).stderr


def test_loading_the_encoder_starts_none_of_onnxruntimes_telemetry(tmp_path, pacs, monkeypatch):
    home, user = make_home(tmp_path / "home", pacs.port), tmp_path / "user"
    user.mkdir()
    monkeypatch.setenv("HOME", str(user))
    for name in ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    assert "the encoder and the terminologies load" in likecase(home.path, "check").stdout
    assert not list(user.rglob("Microsoft"))  # Where it would keep its device ID.
