"""Commands on the library."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from likecase.cli.context import AsJson, Cluster, counting, open_home, user
from likecase.cli.output import print_table, say, warn
from likecase.errors import LikecaseError
from likecase.kinds.corrections import PATHOLOGIES
from likecase.kinds.grounds import describe, grounds_of
from likecase.kinds.registry import all_kinds

if TYPE_CHECKING:
    from likecase.pipeline.home import Home

_LABELS = "|".join(dict.fromkeys(label for kind in all_kinds() for label in kind.labels))


def train(context: typer.Context, cluster: Cluster = "") -> None:
    """Train a new generation of models now. A running node does so by itself as the library grows."""
    home = open_home(context, cluster)
    states = {kind: home.store.state(kind) for kind in home.engine.indexes}
    held = [kind for kind, state in states.items() if state.count() or state.index_config]
    for kind in held:
        train_kind(home, kind)
    if not held:
        say("The library is empty, so there is nothing to train on.")


def train_kind(home: "Home", kind: str) -> None:
    with counting(f"Training on {kind}", home.store.state(kind).count()) as advance:
        home.engine.indexes[kind].train(advance, home.pool.map)
    state = home.store.state(kind)
    say(f"Generation {state.generation} holds {state.count()} {kind}.")


def case(
    context: typer.Context,
    reference: Annotated[str, typer.Argument(metavar="REFERENCE", help="From an answer, such as M-7KQ2X9AB.")],
    label: Annotated[str | None, typer.Option(metavar=_LABELS, help="Correct the case's label.")] = None,
    pathology: Annotated[
        str, typer.Option(metavar="|".join(PATHOLOGIES), help="Correct its pathology.", show_default=False)
    ] = "",
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take the case out of the library for good.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show whose case stands behind a reference and on what evidence, or correct it. This is audited."""
    from likecase.operations.cases import correct, resolve

    home = open_home(context)
    if (label or pathology) and withdraw:
        raise LikecaseError("give a correction or --withdraw, not both")
    if label or pathology or withdraw:
        correct(home.learner(), home.audit, reference, None if withdraw else label or "", user(), pathology)
    if withdraw:
        say("The case is withdrawn.")
        return
    record = resolve(home.store, home.audit, reference, user())
    facts = {"reference": record.reference, **asdict(record.case), "patient": record.case.patient.id}
    facts["issuer"] = record.case.patient.issuer
    del facts["grounds"]
    grounds = grounds_of(record.case)
    if as_json:
        print(json.dumps(facts | {"evidence": list(map(asdict, grounds))}))
        return
    if "box" in facts:
        facts["box"] = ", ".join(f"{name} {value:.0f}" for name, value in facts["box"].items())
    rows = [(name.replace("_", " ").capitalize(), value) for name, value in facts.items() if value]
    for ground in grounds:
        lines = describe(ground), ground.words and f'"{ground.words}"', ground.uid and f"Object {ground.uid}"
        rows.append((f"Evidence of the {ground.fact}", "\n".join(filter(None, lines))))
    print_table(("", ""), rows)


def verify(
    context: typer.Context,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="First make all indexes anew from the cases.")] = False,
) -> None:
    """Check that cases, indexes and files agree."""
    from likecase.operations import verifying

    home = open_home(context)
    if rebuild:
        with counting("Rebuilding", None) as advance:
            verifying.rebuild(home.database, home.engine, advance)
    faults = verifying.verify(home.database, home.engine)
    for fault in faults:
        warn(fault)
    if faults:
        raise LikecaseError(f"{len(faults)} faults were found: run `likecase verify --rebuild`")
    say("Cases, indexes and files agree.")
