"""The work that nobody asks for: retraining as the library grows, and deleting what is past retention."""

import logging
import shutil
import time
from contextlib import suppress
from pathlib import Path

from likecase.library.shelf import open_shelf
from likecase.library.store import KINDS
from likecase.pipeline import jobs
from likecase.pipeline.home import Home

log = logging.getLogger(__name__)

STRAY_SECONDS = 86_400
"""The age from which a file that no row names is a crash's leftover, rather than work in hand."""


def room_for_normals(home: Home, more_masses: int = 0) -> int:
    with open_shelf(home.store, "regions") as shelf:
        allowed = home.settings.mammography.normals_per_mass * (shelf.state.count("mass") + more_masses)
        return int(allowed) - shelf.state.count("normal")


def follow_growth(home: Home) -> None:
    """Queue the training that is due, and let the next negative study in if there is room for its normals."""
    for kind, catalogue in home.engine.catalogues.items():
        if catalogue.needs_training() and not jobs.named(home.ledger, "train", kind):
            jobs.schedule(home.ledger, "train", kind)
    if room_for_normals(home) >= 1:
        sql = "SELECT subject FROM jobs WHERE kind = 'learn' AND state = 'parked' ORDER BY id LIMIT 1"
        if patient_id := home.ledger.value(sql):
            jobs.schedule(home.ledger, "learn", patient_id, patient_id)


def train(home: Home, kind: str, watch: jobs.Watch) -> None:
    catalogue = next(catalogue for catalogue in home.engine.catalogues.values() if catalogue.kind == kind)

    def alive(cases: int) -> None:
        with watch([]):
            pass

    while catalogue.needs_training():
        catalogue.train(alive, home.pool.map)
        log.info("Switched to a new generation of the %s", kind)


def expire(home: Home) -> None:
    """Delete received files and answers that are past retention.

    What the files said stays for as long as their patient has a case, so that a late correction still applies.
    """
    ledger, cutoff = home.ledger, time.time() - home.settings.node.retention_days * 86_400
    idle = "patient_id NOT IN (SELECT patient_id FROM jobs WHERE state = 'queued')"
    with ledger.transaction():
        old = ledger.run(f"SELECT key, file FROM instances WHERE received < ? AND file != '' AND {idle}", cutoff)
        for row in old:
            ledger.run("UPDATE instances SET file = '' WHERE key = ?", row["key"])
        undelivered = "SELECT answer FROM deliveries WHERE state = 'queued'"
        answers = ledger.run(
            f"DELETE FROM answers WHERE created < ? AND id NOT IN ({undelivered}) RETURNING id", cutoff
        )
        ledger.run(f"DELETE FROM asks WHERE received < ? AND {idle}", cutoff)
    for path in [*(home.held / row["file"] for row in old), *(home.answers / row["id"] for row in answers)]:
        remove(path)

    silent = "SELECT patient_id FROM instances GROUP BY patient_id HAVING max(received) < ? AND max(file) = ''"
    for (patient_id,) in ledger.run(silent, cutoff):
        if not has_cases(home, patient_id):
            with ledger.transaction():
                ledger.run(
                    f"DELETE FROM instances WHERE patient_id = ? AND received < ? AND {idle}", patient_id, cutoff
                )
                ledger.run("DELETE FROM proposals WHERE patient_id = ?", patient_id)
                ledger.run(
                    "DELETE FROM jobs WHERE patient_id = ? AND patient_id != '' AND state != 'queued'", patient_id
                )
    sweep(home, STRAY_SECONDS)


def release_study(home: Home, study_uid: str) -> bool:
    """Delete a study's files ahead of retention, unless they are still to be learnt from or asked about."""
    busy = """SELECT 1 FROM jobs
              WHERE state = 'queued' AND patient_id IN (SELECT patient_id FROM instances WHERE study_uid = ?)"""
    with home.ledger.transaction():
        if home.ledger.run(busy, study_uid):
            return False
        names = home.ledger.run("SELECT file FROM instances WHERE study_uid = ? AND file != ''", study_uid)
        home.ledger.run("UPDATE instances SET file = '' WHERE study_uid = ?", study_uid)
    for (name,) in names:
        remove(home.held / name)
    return True


def has_cases(home: Home, patient_id: str) -> bool:
    for kind in KINDS:
        with open_shelf(home.store, kind) as shelf:
            if shelf.by_patient_id(patient_id):
                return True
    return False


def sweep(home: Home, older_than: float) -> None:
    """Delete the files that nothing refers to."""
    cutoff = time.time() - older_than
    found = [*home.held.iterdir(), *home.answers.iterdir()]
    known = set(home.inbox.names())
    known.update(row[0] for row in home.ledger.run("SELECT file FROM instances UNION ALL SELECT id FROM answers"))
    strays = [(path, cutoff) for path in found if path.name not in known]
    for path, limit in [*strays, *((path, time.time() - STRAY_SECONDS) for path in home.scratch.iterdir())]:
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < limit:
                remove(path)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
