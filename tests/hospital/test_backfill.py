import re
import subprocess
from datetime import date, datetime

import pytest

from likecase.demo import objects, phantoms
from likecase.errors import PeerError
from likecase.network.archive import Archive
from likecase.operations import backfill
from likecase.operations.backfill import Backfill, Plan
from likecase.storage import jobs
from tests.support.node import COMMAND, cases, encoded, likecase, make_home, mammogram, saved, study
from tests.support.peers import HOST, free_port, orthanc, wait_until

MAMMOGRAMS, CHESTS, CAP = 7, 2, 3
STUDIES = MAMMOGRAMS + CHESTS
RANGE = ("--from", "2024-01-14", "--to", "2024-01-16")


def archived():
    """All but one mammogram are of one day, which is more than the PACS will list at once."""
    for seed in range(MAMMOGRAMS):
        hers = study(f"M{seed}", date="20240115" if seed else "20240116")
        phantom, image = mammogram(hers, seed, mass=seed > 0)
        yield image
        if not phantom.mass:
            yield objects.report(hers, "Left breast: BI-RADS 1.")
            continue
        yield objects.drawing(image, [phantom.mass], "mass")
        yield objects.drawing(image, phantom.normals[:1], "normal")
        yield objects.report(hers, f"Left breast pathology: {'malignant' if seed % 2 else 'benign'}.")
    for seed in range(CHESTS):
        hers, (volume, text) = study(f"C{seed}", date="20240114"), phantoms.chest(seed, "effusion")
        yield from [*objects.ct_series(hers, volume), objects.report(hers, text)]


@pytest.fixture(scope="module")
def site(program, tmp_path_factory):
    """A capped Orthanc, the port on which it knows the node, and what it holds in the dates of `RANGE`."""
    port, held = free_port(), list(archived())
    caps = {"LimitFindResults": CAP, "LimitFindInstances": CAP}
    with orthanc(program, tmp_path_factory.mktemp("pacs"), {"LIKECASE": port}, **caps) as pacs:
        for dataset in [*held, mammogram(study("EARLIER", date="20240113"))[1]]:
            pacs.upload(encoded(dataset))
        yield pacs, port, held


@pytest.fixture(scope="module")
def imported(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("direct")
    home = make_home(folder / "home")
    saved(folder / "files", site[2])
    likecase(home.path, "import", "dicom", folder / "files")
    return home


def home_at(site, path, fetch="get"):
    pacs, port, _ = site
    address = {"dicomweb_url": pacs.dicomweb_url} if fetch == "dicomweb" else {"port": pacs.port}
    return make_home(
        path, peers=[{"ae_title": "ORTHANC", "host": HOST, "fetch": fetch, **address}], node={"port": port}
    )


def backfill_of(home, waiting=lambda why: None, **plan):
    plan = Plan(date(2024, 1, 15), date(2024, 1, 16), ("MG",), 6000, **plan)
    return Backfill(home.database, home.inbox, home.settings, home.settings.peers[0], plan, waiting)


def totals_after(run):
    list(run.run())
    return run.totals


@pytest.mark.parametrize("fetch", ["move", "dicomweb"])
def test_a_backfill_killed_midway_and_restarted_ends_like_a_direct_import(site, imported, tmp_path, fetch):
    home = home_at(site, tmp_path / "home", fetch)
    with subprocess.Popen([*COMMAND, "--home", home.path, "backfill", *RANGE, "--per-minute", "60"]) as first:
        try:
            wait_until(lambda: first.poll() is not None or home.status.summary()["instances"] >= 8, 300)
            assert first.poll() is None
        finally:
            first.kill()
    assert home.status.summary()["instances"] < len(site[2])

    second = likecase(home.path, "backfill", *RANGE, "--per-minute", 6000)
    assert 0 < int(re.search(r"fetched: (\d+)", second.stdout)[1]) < STUDIES
    assert re.search(r"The library holds \d+ cases \(\+[1-9]\d*\)\.\nLearnt \w+: [1-9]", second.stdout)
    assert home.status.summary()["instances"] == len(site[2])
    assert cases(home) == cases(imported)
    assert cases(home, "exams") == cases(imported, "exams")
    assert [bool(exam.report) for exam in cases(home, "exams")] == [True] * CHESTS
    labels = {(case.label, case.pathology) for case in cases(home)}
    assert labels == {("mass", "malignant"), ("mass", "benign"), ("normal", "")}


def test_a_dry_run_counts_past_the_cap_and_fetches_nothing(site, tmp_path):
    home = home_at(site, tmp_path / "home")
    assert f"to fetch: {STUDIES}\n" in likecase(home.path, "backfill", *RANGE, "--dry-run").stdout
    assert home.status.summary()["instances"] == 0
    assert totals_after(backfill_of(home)).fetched == MAMMOGRAMS
    assert f"to fetch: {CHESTS}\n" in likecase(home.path, "backfill", *RANGE, "--dry-run").stdout
    assert totals_after(backfill_of(home, again=True)).fetched == MAMMOGRAMS


def test_a_day_that_cannot_be_listed_does_not_block_the_others_and_is_tried_next_time(site, tmp_path, monkeypatch):
    home, studies = home_at(site, tmp_path / "home"), Archive.studies

    def failing(archive, day, modality):
        if day == date(2024, 1, 16):
            raise PeerError("refused")
        return studies(archive, day, modality)

    with monkeypatch.context() as patch:
        patch.setattr(backfill, "RETRY_SECONDS", (0,))
        patch.setattr(Archive, "studies", failing)
        totals = totals_after(backfill_of(home))
    assert (totals.fetched, totals.failed) == (MAMMOGRAMS - 1, 1)
    assert totals_after(backfill_of(home)).fetched == 1


@pytest.mark.parametrize("reason", ["outside the allowed hours", "a request goes first"])
def test_nothing_is_fetched_outside_the_hours_or_ahead_of_a_request(site, tmp_path, reason):
    home, hour, plan = home_at(site, tmp_path / "home"), datetime.now().hour, {}
    if "hours" in reason:
        plan["hours"] = (hour + 2) % 24, (hour + 3) % 24
    else:
        jobs.schedule(home.database, jobs.AnswerStudy("PACS", "A", "1.2"))

    def interrupt(why):
        raise InterruptedError(why)

    with pytest.raises(InterruptedError, match=reason):
        totals_after(backfill_of(home, interrupt, **plan))
    assert not home.inbox.names()


def test_the_allowed_hours_may_span_midnight():
    plan = Plan(date.min, date.min, (), 1, hours=(22, 2))
    assert list(filter(plan.allows, range(24))) == [0, 1, 22, 23]


@pytest.mark.parametrize(
    ("options", "cause"),
    [(("--hours", "evenings"), "--hours"), (("--modality", "MR"), "MG or CT"), (("--dry-run",), "PACS")],
)
def test_a_wrong_option_or_a_dead_pacs_ends_it_with_one_line(tmp_path, options, cause):
    home = make_home(tmp_path / "home", peers=[{"ae_title": "PACS", "host": HOST, "port": free_port()}])
    done = likecase(home.path, "backfill", *RANGE, *options, check=False)
    (line,) = done.stderr.splitlines()
    assert done.returncode and cause in line
