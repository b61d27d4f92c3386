"""Describing on a real Dask scheduler with two workers, on loopback and over TLS."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest
import trustme
from PIL import Image

from likecase.demo import objects, phantoms
from likecase.errors import SettingsError
from likecase.kinds.mammography.rows import read_regions
from likecase.pipeline.jobs.cluster import ClusterExecutor
from likecase.settings import ClusterSettings
from tests.support.node import labelled_studies, likecase, make_home, saved, study, teach
from tests.support.operations import import_regions, verify
from tests.support.peers import HOST, free_port, running, wait_until


@pytest.fixture
def cluster(tmp_path):
    """The settings that reach it, and its workers."""
    pytest.importorskip("distributed")
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(trusted := str(tmp_path / "ca.pem"))
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(own := str(tmp_path / "own.pem"))
    address = f"tls://{HOST}:{port}"
    options = ["--tls-ca-file", trusted, "--tls-cert", own, "--tls-key", own, "--host", HOST, "--no-dashboard"]
    options += ["--dashboard-address", f"{HOST}:0"]
    dask, log = [sys.executable, "-m", "dask"], tmp_path / "dask.log"
    with ExitStack() as stack:
        stack.enter_context(running([*dask, "scheduler", *options, "--protocol", "tls", "--port", port], port, log))
        output, workers = stack.enter_context(log.open("ab")), []
        for _ in range(2):
            command = [*dask, "worker", address, *options, "--nthreads", "1", "--no-nanny"]
            workers.append(stack.enter_context(subprocess.Popen(command, stdout=output, stderr=output, cwd=tmp_path)))
            stack.callback(workers[-1].kill)
        wait_until(lambda: log.read_text().count("Registered to") == 2, 120)
        yield {"scheduler": address, "certificate": own, "key": own, "trusted": trusted}, workers


def contents(home):
    held = {}
    for index in home.engine.indexes.values():
        with index.transaction() as transaction:
            held |= {record.case: transaction.material(record.number)[:2000] for record in transaction.records()}
    return held


def test_a_cluster_that_loses_a_worker_gives_the_cases_of_a_local_run(cluster, tmp_path):
    settings, workers = cluster
    lines = ["id,patient,image,x,y,width,height,label"]
    for seed in range(15):
        phantom = phantoms.mammogram(seed, mass=True)
        Image.fromarray(phantom.image.pixels).save(tmp_path / f"{seed}.png")
        for label, box in (("mass", phantom.mass), ("normal", phantom.normals[0])):
            lines.append(f"{label}{seed},SECRET{seed},{seed}.png,{','.join(map(str, vars(box).values()))},{label}")
    (tmp_path / "regions.csv").write_text("\n".join(lines))
    rows = read_regions(tmp_path / "regions.csv", labelled=True)
    local, remote = make_home(tmp_path / "local"), make_home(tmp_path / "remote", cluster=settings)
    done = []

    def lose_a_worker(count):
        done.append(count)
        if len(done) == 4:
            workers[0].kill()

    try:
        assert import_regions(remote, rows, lose_a_worker).added == import_regions(local, rows).added == 30
    finally:
        remote.close()
    assert workers[0].wait(10) == -9

    sent = [*labelled_studies(2), *objects.ct_series(study("CT"), phantoms.chest(0, "normal")[0])]
    teach(local, *sent)
    likecase(remote.path, "import", "dicom", *saved(tmp_path / "files", sent))
    likecase(remote.path, "train")
    assert contents(remote) == contents(local)
    assert (len(contents(remote)), verify(remote)) == (36, [])
    assert json.loads(likecase(remote.path, "status", "--json").stdout)["generations"]["regions"] > 0
    assert "SECRET" not in (tmp_path / "dask.log").read_text()


@pytest.mark.parametrize("address", ["tcp://dask.invalid:8786", "dask.invalid:8786", "tls://dask.invalid:8786"])
def test_images_do_not_leave_this_computer_without_tls(address):
    with pytest.raises(SettingsError, match="needs a tls:// address"):
        ClusterExecutor(ClusterSettings(scheduler=address))
