"""`likecase trace`: what became of a study."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from likecase.cli.context import AsJson, open_home, user
from likecase.cli.output import print_table, say, warn
from likecase.clock import local_time
from likecase.errors import MissingError
from likecase.wording import sentence

if TYPE_CHECKING:
    from likecase.operations.tracing import Trace


def trace(
    context: typer.Context,
    sought: Annotated[
        str, typer.Argument(metavar="ACCESSION", help="Or a patient ID, a UID, or a study from `likecase jobs`.")
    ],
    as_json: AsJson = False,
) -> None:
    """Show what came of a study, and what was learnt, answered and delivered. This is audited."""
    from likecase.operations import finding, tracing
    from likecase.storage.digests import study_tag
    from likecase.storage.studies import key_of

    home = open_home(context)
    found = finding.find(home.database, home.store, sought)
    of_cases = (key_of(home.database, record.case.study_uid, record.case.patient.id) for record in found.cases)
    keys = dict.fromkeys(filter(None, [*found.study_keys, *of_cases]))
    traces = [tracing.trace(home.database, home.store, home.settings.node, key) for key in keys]
    for one in traces:
        home.audit("traced", user(), study=study_tag(one.study_uid))
        print(json.dumps(asdict(one))) if as_json else _print(one)
    if not any(one.was_asked for one in traces):
        spots = finding.blind_spots(home.database, home.inbox)
        for line in (*spots.lines, *(f"{local_time(one.last)}: {one.reason}" for one in spots.refusals)):
            warn(line)
    if not traces:
        references = ", ".join(record.reference for record in found.cases)
        raise MissingError(
            f"no study is on record, only cases: {references}" if references else finding.NOTHING_ON_RECORD
        )


def _print(one: "Trace") -> None:
    issuer = one.patient.issuer and f" ({one.patient.issuer})"
    say(f"Study {one.accession or 'without an accession number'}, patient ID {one.patient.id}{issuer}", "bold")
    for outcome in one.outcomes:
        say(f"{sentence(outcome.state)}: {outcome.text}.{outcome.advice and f' {sentence(outcome.advice)}.'}")
    for case in one.cases:
        say(f"Learnt: {case['label']}, case {case['reference']}.")
    for reason in one.unlearnt:
        say(f"Not learnt: {reason}.")
    for job in one.work:
        say(f"{sentence(job.what)} {job.id} is {job.state}: {job.reason}.")
    print_table(("When", "What"), [(local_time(entry.time), entry.text) for entry in one.history])
    say()
