"""The command for the review queue."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likecase.cli.context import AsJson, open_home, user
from likecase.cli.output import print_table, say
from likecase.errors import LikecaseError

if TYPE_CHECKING:
    from likecase.storage.doubts import StoredDoubt


def review(
    context: typer.Context,
    number: Annotated[int | None, typer.Argument(metavar="[ID]", help="One from the list.", show_default=False)] = None,
    accept: Annotated[bool, typer.Option("--accept", help="Answer its question with yes, and learn that.")] = False,
    reject: Annotated[bool, typer.Option("--reject", help="Answer it with no.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the doubts that wait for a person, or decide one. A decision lasts until it is changed. This is audited."""
    from likecase.operations import reviewing

    if (accept and reject) or ((accept or reject) and number is None):
        raise LikecaseError("give an ID with either --accept or --reject")
    home = open_home(context)
    if number is not None and (accept or reject):
        reviewing.decide(home.learner(), home.audit, number, accept, user())
        if not as_json:
            say("Accepted." if accept else "Rejected.")
            return
    if number is None:
        found = reviewing.waiting(home.database, home.audit, user())
    else:
        found = [reviewing.look_up(home.database, home.audit, number, user())]
    if as_json:
        for one in found:
            print(json.dumps(_as_json(one)))
    elif found:
        print_table(("ID", "Patient", "Where", "Question", "Why it is asked", "Evidence"), map(_as_row, found))
    else:
        say("Nothing waits for review.")


def _as_json(stored: "StoredDoubt") -> dict[str, Any]:
    patient = stored.doubt.patient
    whose = {"patient": patient.id, "issuer": patient.issuer}
    return {"id": stored.id, **asdict(stored.doubt), **whose, "accepted": stored.accepted}


def _as_row(stored: "StoredDoubt") -> tuple[object, ...]:
    doubt = stored.doubt
    decided = {None: "", True: " Accepted.", False: " Rejected."}[stored.accepted]
    return stored.id, doubt.patient.id, doubt.location, doubt.question + decided, doubt.reason, doubt.sentence
