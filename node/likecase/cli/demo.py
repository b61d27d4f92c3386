"""`likecase demo`."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likecase.cli.context import counting
from likecase.cli.node import StopSignal
from likecase.cli.output import say, warn
from likecase.errors import LikecaseError

if TYPE_CHECKING:
    from likecase.pipeline.home import Home


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the returned objects go.")] = Path("likecase-demo"),
    regions: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Your own labelled regions, in place of phantoms.")
    ] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Then keep the node and its console running.")] = False,
) -> None:
    """Teach and ask a real node, with a stand-in PACS."""
    from likecase.demo import scenario
    from likecase.demo.hospital import running_hospital
    from likecase.kinds.mammography.kind import Mammography
    from likecase.kinds.mammography.rows import read_regions
    from likecase.operations.importing import import_cases

    rows = read_regions(regions, labelled=True) if regions else []
    out.mkdir(parents=True, exist_ok=True)
    with running_hospital() as hospital:
        if regions:
            with counting("Importing", len(rows)) as advance:
                outcome = import_cases(hospital.home.learner(), hospital.home.inbox, Mammography(), rows, advance)
            for bad in outcome.bad:
                warn(f"{regions}, {bad}")
            if not outcome.added:
                raise LikecaseError(f"{regions} has no usable row")
            say(f"Imported {outcome.added} regions. Asking about one of them; its own patient's cases are left out.")
            questions = {"mammogram": scenario.question_from(rows, outcome.bad)}
        else:
            say("These images are synthetic phantoms. They show how Likecase works, and nothing about its accuracy.")
            say("Teaching the node by C-STORE, which takes about a minute.")
            with counting("Sending phantom studies to LIKECASE", scenario.STUDIES) as advance:
                for study in scenario.phantom_studies():
                    hospital.teach(study)
                    advance(1)
            questions = scenario.phantom_questions()
        with counting("Learning", None):
            cases = hospital.await_learning()
            # A vote is given only once it is measured, and the node itself would wait for more cases first.
            for index in hospital.home.engine.indexes.values():
                if (state := index.store.state(index.kind)).trained_cases < state.count():
                    index.train()
        say(f"The node has learnt {cases} cases.")
        for name, objects in questions.items():
            say(f"\nSent a {name} to LIKECASE_ASK. The answer:\n", "bold")
            for line in scenario.save_answer(hospital.ask(objects), out, name):
                say(f"  {line}")
        say(f"\nThe returned DICOM objects and pictures of the montages are in {out}")
        if keep:
            _keep_running(hospital.home)


def _keep_running(home: "Home") -> None:
    from likecase.console.accounts import Accounts
    from likecase.console.process import serving_console

    stopped, password = StopSignal(), secrets.token_hex(8)
    Accounts(home.database).add("demo", "admin", password)
    with serving_console(home) as address:
        if not address:
            raise LikecaseError("the console could not start")
        say(f"\nOpen {address} and log in as demo, with the password {password}", "bold")
        say(f"For other commands, the home is {home.path}")
        say("Ctrl-C stops the node and deletes that home.")
        stopped.wait()
