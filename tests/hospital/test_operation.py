import json
import os
import signal

import pytest

from likecase.demo import objects
from likecase.pipeline.home import Home
from tests.support.hospital import keep_to_loopback
from tests.support.node import (
    ask,
    await_idle,
    cases,
    labelled_studies,
    likecase,
    list_text,
    log_of,
    make_home,
    receive,
    saved,
    served,
    study,
    work,
)
from tests.support.peers import HOST, free_port, is_listening, stand_in_pacs, storescu, wait_until


def a_request():
    return objects.report(study("ASKER"), "Pleural effusion.")


def test_in_trial_mode_an_answer_is_kept_and_not_queued(tmp_path):
    home = make_home(tmp_path / "home", node={"trial": True})
    assert "Decision support" in list_text(ask(home, a_request()))
    assert [home.status.summary()[key] for key in ("answers", "pending", "failed")] == [1, 0, 0]


def test_a_failed_delivery_is_listed_by_jobs_and_sent_by_retry(tmp_path):
    port = free_port()
    home = make_home(tmp_path / "home", port, limits={"delivery_hours": 1e-6})
    home.clock.advance(-600)  # The served node has the system's clock.
    (answer,) = ask(home, a_request())
    with served(home):
        wait_until(lambda: home.status.summary()["failed"], 120)
        (failed,) = json.loads(likecase(home.path, "jobs", "--json").stdout)["failed"]
        assert (failed["what"], failed["peer"]) == ("delivery", "PACS") and str(port) in failed["reason"]
        assert failed["id"] in likecase(home.path, "jobs").stdout
        assert likecase(home.path, "retry", "unknown", check=False).returncode
        with stand_in_pacs(port) as pacs:
            likecase(home.path, "retry", failed["id"])
            await_idle(home)
        assert [one.SOPInstanceUID for one in pacs.stored] == [answer.SOPInstanceUID]
        assert home.status.summary()["failed"] == 0


def test_sigterm_in_mid_work_stops_the_node_cleanly_and_loses_nothing(program, tmp_path):
    home = make_home(tmp_path / "home")
    with served(home) as node:
        assert (
            storescu(program, home.settings.node.port, *saved(tmp_path / "in", list(labelled_studies(2)))).returncode
            == 0
        )
        os.killpg(node.pid, signal.SIGTERM)  # As systemd may, to the workers too.
        assert node.wait(120) == 0
    assert log_of(home).read_text().rstrip().endswith("Stopped")
    assert not home.layout.is_served() and not is_listening(home.settings.node.port)
    work(home)
    assert sorted(case.label for case in cases(home)) == ["mass"] + ["normal"] * 4
    assert home.status.summary()["failed"] == 0


@pytest.fixture
def lax_umask():
    earlier = os.umask(0)
    yield
    os.umask(earlier)


@pytest.mark.usefixtures("lax_umask")
def test_every_file_of_a_home_is_private(tmp_path):
    path = tmp_path / "home"
    with stand_in_pacs() as pacs:
        likecase(path, "init", "--port", free_port(), "--peer", f"PACS@{HOST}:{pacs.port}")
        keep_to_loopback(path / "likecase.toml")
        likecase(path, "status")
        home = Home(path)
        with served(home):
            receive(home, [a_request()], asks=True)
            await_idle(home)
            modes = {one.relative_to(path).as_posix(): one.stat().st_mode & 0o077 for one in [path, *path.rglob("*")]}
    assert {name.partition("/")[0] for name in modes if "/" in name} >= {"library", "held", "answers"}
    assert not [name for name, mode in modes.items() if mode]
