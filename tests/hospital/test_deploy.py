"""What can be shown of deploy/ without a container engine."""

import json
import subprocess
import sys

import requests

from likecase.operations.checks import run_checks
from likecase.settings import read_settings
from tests.support.hospital import DEPLOY, ROUTING_RULE
from tests.support.node import make_home, mammogram, saved, study
from tests.support.peers import HOST, free_port, orthanc, storescu


def test_systemd_accepts_the_unit_and_rates_its_exposure_under_2(program, tmp_path):
    unit = tmp_path / "likecase.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/likecase/bin/likecase", sys.executable))
    for arguments in (["verify"], ["security", "--offline=true", "--threshold=20"]):
        done = subprocess.run([program("systemd-analyze"), *arguments, unit], capture_output=True, text=True)
        assert done.returncode == 0 and unit.name not in done.stderr, done.stdout + done.stderr


def test_the_composed_orthanc_admits_the_composed_node_and_nobody_else(program, tmp_path):
    shipped, settings = (
        json.loads((DEPLOY / "orthanc/orthanc.json").read_text()),
        read_settings(DEPLOY / "likecase.toml"),
    )
    (peer,), node = settings.peers, settings.node
    assert (peer.ae_title, peer.port) == (shipped["DicomAet"], shipped["DicomPort"])
    titles = (node.ae_title, node.ask_ae_title)
    assert shipped["DicomModalities"] == {title: [title, "likecase", node.port] for title in titles}
    assert shipped["LuaScripts"] == [ROUTING_RULE.name]

    access = {key: value for key, value in shipped.items() if key.startswith(("DicomAlways", "Authentication"))}
    known, users = dict.fromkeys(titles, free_port()), {"radiologist": "password"}
    with orthanc(program, tmp_path / "pacs", known, RegisteredUsers=users, **access) as pacs, requests.Session() as web:
        home = make_home(tmp_path / "home", peers=[{"ae_title": peer.ae_title, "host": HOST, "port": pacs.port}])
        assert {check.outcome for check in run_checks(home)} == {"ok"}
        image = saved(tmp_path / "in", [mammogram(study("P"))[1]])
        assert storescu(program, pacs.port, *image, calling="STRANGER", called=peer.ae_title).returncode
        assert not storescu(program, pacs.port, *image, calling=node.ae_title, called=peer.ae_title).returncode
        web.trust_env = False
        assert web.get(f"{pacs.dicomweb_url}/studies", timeout=60).status_code == 401
