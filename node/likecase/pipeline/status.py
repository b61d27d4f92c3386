"""What the node holds and what it has left to do. Light enough to answer at once."""

from typing import Any

from likecase.library.shelf import REFERENCE_PREFIXES, Record, open_shelf
from likecase.library.store import KINDS
from likecase.pipeline.home import Home
from likecase.pipeline.inbox import Arrival
from likecase.search.voting import MIN_REPORTED_EXAMS, Mix

_FAILED = """
    SELECT 'object' AS what, substr(key, 1, 12) AS id, peer, reason FROM instances
    WHERE reason != '' AND failed AND file != ''
    UNION ALL SELECT kind || ' job', id, '', reason FROM jobs WHERE state = 'failed'
    UNION ALL SELECT DISTINCT 'delivery', substr(answer, 1, 12), peer, reason FROM deliveries WHERE state = 'failed'
"""
_WAITING = """
    SELECT kind || ' job' AS what, id, '' AS peer, reason FROM jobs WHERE state != 'failed'
    UNION ALL SELECT DISTINCT 'delivery', substr(answer, 1, 12), peer, reason FROM deliveries WHERE state = 'queued'
"""


def pending(home: Home) -> int:
    # Work moves from the inbox to a job to a delivery, so counting in that order cannot miss it.
    return len(home.inbox.names()) + home.ledger.value(
        """SELECT (SELECT count(*) FROM jobs WHERE state = 'queued')
                + (SELECT count(*) FROM deliveries WHERE state = 'queued')"""
    )


def summary(home: Home) -> dict[str, Any]:
    ledger, waiting = home.ledger, pending(home)
    unread = {arrival.key for arrival in map(Arrival.named, home.inbox.names()) if arrival.suffix == ".dcm"}
    with ledger.snapshot():
        instances = ledger.value("SELECT count(*) FROM instances WHERE file > ''")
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
    return {
        "instances": instances,
        "cases": regions.count() + exams.count(),
        "pending": waiting,
        "failed": ledger.value(f"SELECT count(*) FROM ({_FAILED})"),
        "set_aside": ledger.value("SELECT count(*) FROM instances WHERE reason != '' AND file != ''"),
        "answers": ledger.value("SELECT count(*) FROM answers"),
        "regions": {name: regions.count(name) for name in ("cases", "mass", "normal", "malignant", "benign")},
        "exams": {name: exams.count(name) for name in ("cases", "with_images", "with_report")},
        "generations": {"regions": regions.generation, "exams": exams.generation},
        "vote_lacks": {kind: lack for kind, lack in lacks.items() if lack},
        "serving": home.is_served(),
    }


def problems(home: Home, most: int = 200) -> dict[str, list[dict[str, Any]]]:
    """What failed, what waits and what was sound but of no use, each with its reason."""
    queries = {
        "failed": _FAILED,
        "waiting": _WAITING,
        "set_aside": """SELECT count(*) || ' x object' AS what, '' AS id, peer, reason FROM instances
                        WHERE reason != '' AND NOT failed AND file != '' GROUP BY peer, reason""",
    }
    return {name: [dict(row) for row in home.ledger.run(f"{sql} LIMIT ?", most)] for name, sql in queries.items()}


def retry(home: Home, only: str = "") -> int:
    """Queue again all that failed, or the one thing with this ID. Returns how many there were."""
    ledger = home.ledger
    with ledger.transaction():
        again = ledger.run(
            """UPDATE jobs SET state = 'queued', due = 0, attempts = 0, revision = revision + 1
               WHERE state = 'failed' AND ? IN ('', CAST(id AS TEXT)) RETURNING id""",
            only,
        )
        deliveries = ledger.run(
            """UPDATE deliveries SET state = 'queued', since = strftime('%s'), due = 0, attempts = 0
               WHERE (state = 'failed' OR state = 'queued' AND attempts) AND ? IN ('', substr(answer, 1, 12))
               RETURNING answer, peer""",
            only,
        )
    objects = ledger.run(
        "SELECT file FROM instances WHERE reason != '' AND failed AND file != '' AND ? IN ('', substr(key, 1, 12))",
        only,
    )
    for (name,) in objects:
        if not (home.inbox.folder / name).exists():
            (home.inbox.folder / name).hardlink_to(home.held / name)
    return len(again) + len({tuple(row) for row in deliveries}) + len(objects)


def find_case(home: Home, reference: str) -> Record[Any] | None:
    """The case behind a reference, in any letter case and with or without its hyphen."""
    letters = "".join(filter(str.isalnum, reference)).upper()
    for kind in KINDS:
        if letters.startswith(REFERENCE_PREFIXES[kind]):
            with open_shelf(home.store, kind) as shelf:
                return shelf.by_reference(f"{letters[0]}-{letters[1:]}")
    return None
