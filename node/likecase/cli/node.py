"""Commands that set the node up, run it and watch it."""

import json
import logging
import signal
import socket
import time
from typing import Annotated, Any

import typer

from likecase import logs
from likecase.cli.context import AsJson, home_path, open_home, user
from likecase.cli.learning import say_untaught
from likecase.cli.output import print_table, say
from likecase.cli.votes import print_votes
from likecase.clock import local_time
from likecase.errors import LikecaseError
from likecase.kinds.registry import all_kinds
from likecase.pipeline.health import BLOCKING, Problem
from likecase.pipeline.jobs.memory import import_without


def init(
    context: typer.Context,
    port: Annotated[int, typer.Option(help="The port to listen on.")] = 11112,
    peer: Annotated[
        list[str] | None,
        typer.Option(metavar="AET@HOST:PORT", help="A system that may connect. The first is the PACS."),
    ] = None,
) -> None:
    """Make the home, and print what to enter in the PACS."""
    from likecase.operations.setup import create_home

    path = home_path(context)
    settings = create_home(path, port, peer or [])
    node = settings.node
    say(f"Wrote {path / 'likecase.toml'}\n\nIn the PACS, add two DICOM destinations:\n")
    host = socket.gethostname()
    print_table(
        ("AE title", "Host", "Port", "Use"),
        [
            (node.ae_title, host, node.port, "route mammograms, chest CT, reports and drawings here"),
            (node.ask_ae_title, host, node.port, 'the radiologist\'s "send to" destination'),
        ],
    )
    say(f"\nLet {node.ae_title} store to the PACS, query it and retrieve from it.")
    if not peer:
        say("No peer is listed yet, so nothing can connect: add a [[peers]] block to the settings.")
    elif not settings.peers[0].port:
        say("The PACS has no port, so answers have nowhere to go: add one to its [[peers]] block.")
    say("A breast workstation may need other objects than the usual three: set `objects` in its [[peers]] block.")
    say(f"Then run `likecase --home {path} check`, and `likecase --home {path} serve`.")


def check(context: typer.Context) -> None:
    """Test the settings, the disk, the decoders and each peer."""
    from likecase.operations.checks import run_checks

    failed = []
    for one in run_checks(open_home(context)):
        say(f"{one.outcome:8} {one.name}: {one.detail}", {"ok": "", "warning": "yellow", "failed": "red"}[one.outcome])
        failed += [one.name] if one.outcome == "failed" else []
    if failed:
        raise LikecaseError(f"these checks failed: {'; '.join(failed)}")


def serve(context: typer.Context) -> None:
    """Run the node and its console. Stop it with Ctrl-C or SIGTERM."""
    stopped = StopSignal()
    import_without("pydicom", "gdcm", "tqdm")  # Only workers decode images.
    from likecase.console.process import serving_console
    from likecase.pipeline.node import serving

    logs.configure(logging.INFO)
    home = open_home(context)
    with serving(home, lambda: stopped.has_come), serving_console(home):
        stopped.wait()
    logging.getLogger("likecase").info("Stopped")


class StopSignal:
    """Catches Ctrl-C and SIGTERM from the moment it is made."""

    def __init__(self) -> None:
        self.has_come = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(self, "has_come", True))

    def wait(self) -> None:
        # Not an Event: a signal that reaches another thread, or comes just before the wait, would never end that.
        while not self.has_come:
            time.sleep(0.1)


def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Show what the node holds, what it has left to do, and what is wrong with it."""
    home = open_home(context)
    now = home.status.summary()
    if as_json:
        print(json.dumps(now))
        return
    library = [
        (
            kind.name.capitalize(),
            f"{kind.counts_line.format(**now[kind.name])}; generation {now['generations'][kind.name]}",
        )
        for kind in all_kinds()
    ]
    print_table(
        ("", ""),
        [
            ("Node", "running" if now["serving"] else "not running"),
            ("Instances", f"{now['instances']} held, {now['set_aside']} of them set aside"),
            *library,
            ("Reports", f"{sum(now['reports'].values())} read, {now['reports']['taught']} of them taught"),
            ("To review", f"{now['review']}: see `likecase review`" if now["review"] else 0),
            ("Answers", f"{now['answers']} kept"),
            ("Pending", now["pending"]),
            ("Parked", now["parked"]),
            ("Failed", f"{now['failed']}: see `likecase jobs`" if now["failed"] else 0),
        ],
    )
    say_untaught(home.status.untaught())
    if outcomes := now["hl7_messages"]:
        say("HL7 messages: " + ", ".join(f"{number} {outcome}" for outcome, number in outcomes.items()) + ".")
    print_votes(now["votes"])
    for kind, lack in now["vote_lacks"].items():
        say(f"No vote on {kind} yet: {lack}.")
    for problem in (Problem(**fields) for fields in now["problems"]):
        say(f"{problem.severity.capitalize()}: {problem}.", "red" if problem.severity == "fault" else "yellow")
    if steps := now["checklist"]:
        say("\nSteps to the first answer:")
        print_table(
            ("", "", ""), [("done", s["title"], "") if s["done"] else ("to do", s["title"], s["how"]) for s in steps]
        )


def jobs(context: typer.Context, as_json: AsJson = False) -> None:
    """List what failed, waits or was set aside, and why."""
    found = open_home(context).status.problems()
    if as_json:
        print(json.dumps(found))
    elif not any(found.values()):
        say("Nothing has failed, is waiting or was set aside.")
    else:
        rows = [_job_row(state, item) for state, items in found.items() for item in items]
        print_table(("State", "What", "ID", "Study", "When", "Peer", "Reason"), rows)
        for what, advice in dict.fromkeys((item["what"], item["advice"]) for item in found["failed"]):
            say(f"For a failed {what}: {advice}.")
        say("`likecase trace STUDY` tells the history of a study.")


def _job_row(state: str, item: dict[str, Any]) -> tuple[object, ...]:
    when, reason = (
        local_time(item["time"]) if item["time"] else "",
        "; ".join(filter(None, [item["progress"], item["reason"]])),
    )
    return state.replace("_", " "), item["what"], item["id"], item["study"][:12], when, item["peer"], reason


Only = Annotated[str, typer.Argument(metavar="[ID]", help="One ID from `likecase jobs`.", show_default=False)]


def retry(context: typer.Context, only: Only = "") -> None:
    """Try failed objects, jobs and deliveries again."""
    from likecase.operations import retrying

    home = open_home(context)
    say(f"Queued {_some(retrying.retry(home.database, only, user()), only)} again.")
    for problem in home.status.health():
        if problem.name in BLOCKING:
            say(f"But {problem}.", "yellow")


def dismiss(context: typer.Context, only: Only = "") -> None:
    """Stop counting failed objects, jobs and deliveries. Their studies' histories keep them."""
    from likecase.operations import retrying

    home = open_home(context)
    count = _some(retrying.dismiss(home.database, only, user()), only)
    home.audit("dismissed", user(), count=count)
    say(f"Dismissed {count}.")


def _some(count: int, only: str) -> int:
    if only and not count:
        raise LikecaseError(f"nothing that failed has the ID {only!r}")
    return count
