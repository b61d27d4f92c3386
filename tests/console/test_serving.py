import multiprocessing
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from likecase.console import app
from likecase.console.process import serving_console
from likecase.console.state import AppState
from likecase.errors import SettingsError
from likecase.settings import Settings
from likecase.storage import counts, jobs
from likecase.storage.work import page
from tests.support.console import PASSWORD, Client, Site
from tests.support.node import COMMAND, log_of, make_home, served
from tests.support.peers import HOST, free_port, is_listening, wait_until


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"host": "0.0.0.0"}, "needs TLS"),
        ({"host": "node.example.org"}, "needs TLS"),
        ({"key": "console.key"}, "together"),
        ({"viewer_url": "javascript://%0Aalert(1)"}, "whole address"),
        ({"viewer_url": "https://viewer.example.org/{patient}"}, "not {patient}"),
    ],
)
def test_unsafe_settings_are_refused(values, cause):
    with pytest.raises(SettingsError, match=cause):
        Settings().changed("console", **values)


def test_the_node_carries_on_when_the_consoles_port_is_taken(tmp_path):
    with socket.create_server((HOST, 0)) as taken:
        home = make_home(tmp_path / "home", console={"port": taken.getsockname()[1]})
        with served(home) as node:
            wait_until(lambda: "runs without its console" in log_of(home).read_text(), 120)
            assert node.poll() is None
            assert is_listening(home.settings.node.port)


def test_it_starts_on_demand_speaks_tls_and_comes_back_after_a_crash(tmp_path, caplog):
    authority = trustme.CA()
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(tmp_path / "console.pem")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    pem, others = str(tmp_path / "console.pem"), set(multiprocessing.active_children())
    home = make_home(tmp_path / "home", console={"port": free_port(), "certificate": pem, "key": pem})
    with serving_console(home) as address:
        assert set(multiprocessing.active_children()) <= others
        client = Client(address)
        client.verify = str(tmp_path / "ca.pem")
        assert "There are no users yet" in client.get("/login").text
        (console,) = set(multiprocessing.active_children()) - others
        console.kill()
        wait_until(lambda: "starts again" in caplog.text, 120)
        client.close()
        assert client.get("/health").json()["faults"] == ["the DICOM node is not running"]
        Site(home).accounts.add("ada", "admin", PASSWORD)
        assert "Secure" in client.log_in("ada").headers["Set-Cookie"]
        for path in ("/status", "/work", "/peers", "/studies", "/images", "/marks", "/cases"):
            assert client.get(path).ok
    assert set(multiprocessing.active_children()) <= others


def test_an_idle_console_ends_but_not_while_it_keeps_a_users_words(tmp_path, monkeypatch):
    monkeypatch.setattr(app, "MAINTENANCE_SECONDS", 0.01)
    monkeypatch.setattr(app, "IDLE_SECONDS", 0)
    shared = AppState(make_home(tmp_path / "home"))
    shared.searches.add("ada", "emphysema")
    with socket.create_server((HOST, 0)) as listener, ThreadPoolExecutor() as pool:
        running = pool.submit(app.run, shared, listener, None)
        assert Client(f"http://{HOST}:{listener.getsockname()[1]}").get("/login").ok
        assert not (running.done() or shared.in_use.is_set())
        monkeypatch.setattr("likecase.console.recent_searches.KEPT_SECONDS", 0)
        running.result(120)


def test_users_are_managed_on_the_command_line(site):
    def user(*arguments, given=""):
        command = [*COMMAND, "--home", site.home.path, "user", *arguments]
        return subprocess.run(command, input=given, capture_output=True, text=True, timeout=300)

    assert "12 to 256" in user("add", "ivy", "--password-stdin", given="short\n").stderr
    assert user("add", "ivy", "--password-stdin", given=f"{PASSWORD}\r\n").returncode == 0
    assert "exists" in user("add", "IVY", "--password-stdin", given=PASSWORD).stderr
    assert site.logged_in("ivy").get("/api/studies").ok
    token, client = user("token", "ivy").stdout.strip(), site.visitor()
    client.headers["Authorization"] = f"Bearer {token}"
    assert client.get("/api/studies").ok
    assert ["ivy", "radiologist", "yes"] in map(str.split, user("list").stdout.splitlines())
    stored = str(
        [tuple(row) for table in ("users", "credentials") for row in site.home.database.run(f"SELECT * FROM {table}")]
    )
    assert token not in stored
    assert PASSWORD not in stored
    assert user("remove", "ivy").returncode == 0
    assert client.get("/api/studies").status_code == 401


def test_work_is_counted_and_paged_across_its_sources(tmp_path):
    home = make_home(tmp_path / "home")
    for number in range(25):
        jobs.schedule(home.database, jobs.LearnPatient(f"P{number}"))
    home.database.run("UPDATE jobs SET state = 'parked' WHERE id % 3 = 0")
    home.database.run("DELETE FROM jobs WHERE id = 1")
    assert (home.status.pending(), counts.total(home.database, "jobs")) == (16, 24)
    listed, cursor = [], ""
    for _ in range(4):
        rows, cursor = page(home.database, "waiting", cursor, 7)
        listed += [row.id for row in rows]
    assert (sorted(listed), cursor) == (list(range(2, 26)), "")
