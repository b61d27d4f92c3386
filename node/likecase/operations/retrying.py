"""Gives what failed another try."""

from likecase.pipeline.home import Home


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
