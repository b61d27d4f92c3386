"""What the node holds and what it has left to do. Light enough to answer at once."""

from typing import Any

from likecase.library.shelf import open_shelf
from likecase.pipeline.home import Home
from likecase.pipeline.inbox import Arrival
from likecase.search.voting import MIN_REPORTED_EXAMS, Mix

_JOBS = """SELECT kind || ' job' AS what, id, '' AS peer, reason FROM jobs
           WHERE state = '{}' AND id > CAST(? AS INTEGER) ORDER BY id"""
_DELIVERIES = """SELECT DISTINCT 'delivery' AS what, substr(answer, 1, 12) AS id, peer, reason FROM deliveries
                 WHERE state = '{}' AND answer > ? ORDER BY answer"""
_OBJECTS = """SELECT 'object' AS what, substr(key, 1, 12) AS id, peer, reason FROM instances
              WHERE reason != '' AND file != '' AND failed = 1 AND key > ? ORDER BY key"""
_WORK = {
    "failed": (_OBJECTS, _JOBS.format("failed"), _DELIVERIES.format("failed")),
    "waiting": (_JOBS.format("queued"), _DELIVERIES.format("queued"), _JOBS.format("parked")),
}


def counted(home: Home, what: str, *states: str) -> int:
    """How many objects, jobs, answers, deliveries or marks there are, in these states or in any."""
    rows = home.ledger.run("SELECT state, number FROM counts WHERE what = ?", what)
    return sum(number for state, number in rows if state in states or not states)


def pending(home: Home) -> int:
    # Work moves from the inbox to a job to a delivery, so counting in that order cannot miss it.
    return len(home.inbox.names()) + counted(home, "jobs", "queued") + counted(home, "deliveries", "queued")


def summary(home: Home) -> dict[str, Any]:
    ledger, waiting = home.ledger, pending(home)
    unread = {arrival.key for arrival in map(Arrival.named, home.inbox.names()) if arrival.suffix == ".dcm"}
    with ledger.snapshot():
        instances = counted(home, "objects", "held", "failed", "unused")
        instances += sum(not ledger.run("SELECT 1 FROM instances WHERE key = ? AND file != ''", key) for key in unread)
    with open_shelf(home.store, "regions") as shelf:
        regions = shelf.state
    with open_shelf(home.store, "exams") as shelf:
        exams = shelf.state
    lacks = {"regions": Mix.of(regions).lacks, "exams": ""}
    if (reported := exams.count("with_both")) < MIN_REPORTED_EXAMS:
        lacks["exams"] = (
            f"the library has {reported} exams with images and a report, and a vote needs {MIN_REPORTED_EXAMS}"
        )
    undelivered = ledger.value(f"SELECT count(*) FROM ({_DELIVERIES.format('failed')})", "")
    return {
        "instances": instances,
        "cases": regions.count() + exams.count(),
        "pending": waiting,
        "failed": counted(home, "objects", "failed") + counted(home, "jobs", "failed") + undelivered,
        "set_aside": counted(home, "objects", "failed", "unused"),
        "answers": counted(home, "answers"),
        "regions": {name: regions.count(name) for name in ("cases", "mass", "normal", "malignant", "benign")},
        "exams": {name: exams.count(name) for name in ("cases", "with_images", "with_report")},
        "generations": {"regions": regions.generation, "exams": exams.generation},
        "vote_lacks": {kind: lack for kind, lack in lacks.items() if lack},
        "serving": home.is_served(),
    }


def problems(home: Home, most: int = 200) -> dict[str, list[dict[str, Any]]]:
    """What failed, what waits and what was sound but of no use, each with its reason."""
    return {**{state: work(home, state, "", most)[0] for state in _WORK}, "set_aside": unused(home, most)}


def work(home: Home, state: str, cursor: str, most: int) -> tuple[list[dict[str, Any]], str]:
    """A page of what has "failed" or is "waiting", and the cursor of the next page if there is one."""
    first, _, after = cursor.partition("-")
    found: list[tuple[int, dict[str, Any]]] = []
    for source, sql in enumerate(_WORK[state]):
        if str(source) >= first and len(found) <= most:
            # An ID is the start of a key, and a tilde sorts after the rest of it.
            rows = home.ledger.run(f"{sql} LIMIT ?", f"{after}~" if str(source) == first else "", most + 1)
            found += [(source, dict(row)) for row in rows]
    following = f"{found[most - 1][0]}-{found[most - 1][1]['id']}" if len(found) > most else ""
    return [row for _, row in found[:most]], following


def unused(home: Home, most: int) -> list[dict[str, Any]]:
    sql = """SELECT number || iif(number = 1, ' object', ' objects') AS what, '' AS id, peer, reason FROM counts
             WHERE what = 'objects' AND state = 'unused' ORDER BY number DESC LIMIT ?"""
    return [dict(row) for row in home.ledger.run(sql, most)]
