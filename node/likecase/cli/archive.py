"""Commands that move data in bulk: from the PACS's archive, and to and from a backup."""

import re
from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likecase.cli.context import Cluster, home_path, interrupt_on_sigterm, open_home, open_home_to_learn, user
from likecase.cli.learning import learning
from likecase.cli.output import progress, say
from likecase.errors import LikecaseError

if TYPE_CHECKING:
    from likecase.operations.backfill import Plan, Totals
    from likecase.pipeline.home import Home
    from likecase.settings import Peer

_DAY = ["%Y-%m-%d", "%Y%m%d"]


def backfill(
    context: typer.Context,
    first: Annotated[datetime, typer.Option("--from", formats=_DAY, metavar="DATE", help="The first study date.")],
    last: Annotated[
        datetime | None, typer.Option("--to", formats=_DAY, metavar="DATE", help="The last. Today, if not given.")
    ] = None,
    modality: Annotated[list[str] | None, typer.Option(metavar="MG|CT", help="Both, if not given.")] = None,
    peer: Annotated[str, typer.Option(metavar="AET", help="The PACS, if not given.", show_default=False)] = "",
    per_minute: Annotated[float, typer.Option(min=0.01, help="At most this many studies a minute.")] = 30,
    hours: Annotated[str, typer.Option(metavar="FROM-TO", help="The local hours to work in, such as 20-6.")] = "0-24",
    again: Annotated[bool, typer.Option("--again", help="Also fetch what an earlier run has fetched.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the studies, and fetch nothing.")] = False,
    cluster: Cluster = "",
) -> None:
    """Learn from the studies that the PACS already holds. Run it again to go on after an interruption."""
    from likecase.operations.backfill import Plan
    from likecase.pipeline.node import standing_in

    home = open_home_to_learn(context, cluster)
    modalities = tuple(dict.fromkeys(name.upper() for name in modality or ("MG", "CT")))
    plan = Plan(first.date(), last.date() if last else date.today(), modalities, per_minute, _hours(hours), again)
    source = home.settings.peer(peer) if peer else next(iter(home.settings.peers), None)
    if source is None:
        raise LikecaseError(f"{peer or 'the PACS'} is not a listed peer")
    if not set(modalities) <= {"MG", "CT"}:
        raise LikecaseError("--modality must be MG or CT")
    if plan.first > plan.last:
        raise LikecaseError("--from lies after --to")

    if dry_run:
        totals = _run_with_progress(home, source, plan, dry=True)
        say(f"Studies to fetch: {totals.found - totals.earlier}")
    else:
        with standing_in(home) as hand_over, learning(home):
            totals = _run_with_progress(home, source, plan, hand_over)
            say(f"Studies fetched: {totals.fetched}. Objects: {totals.objects}.")
            home.audit("backfilled", user(), peer=source.ae_title, studies=totals.fetched)
    if totals.failed:
        raise LikecaseError(f"{totals.failed} studies or days failed: run the same command again to try those")


def _run_with_progress(
    home: "Home", source: "Peer", plan: "Plan", between_studies: Callable[[], None] = lambda: None, *, dry: bool = False
) -> "Totals":
    """A bar on a terminal. Elsewhere, a line for each day with studies, and one for each reason to wait."""
    from likecase.operations.backfill import Backfill

    with progress() as bar:
        task, told = bar.add_task("Days", total=len(plan.days())), {""}

        def waiting(why: str) -> None:
            between_studies()
            bar.update(task, description=f"Waiting: {why}" if why else "Days")
            if bar.disable and why not in told:
                say(f"Waiting: {why}")
                told.add(why)

        run, reported = Backfill(home.database, home.inbox, home.settings, source, plan, waiting), 0
        for day in run.run(dry=dry):
            bar.advance(task)
            if bar.disable and run.totals.found > reported:
                say(f"Studies on {day}: {run.totals.found - reported}")
                reported = run.totals.found
    return run.totals


def _hours(given: str) -> tuple[int, int]:
    span = re.fullmatch(r"(\d\d?)(?::00)?-(\d\d?)(?::00)?", given.replace(" ", ""))
    if not span or max(int(span[1]), int(span[2])) > 24:
        raise LikecaseError(f"--hours {given!r} is not two whole hours from 0 to 24, such as 20-6")
    return int(span[1]), int(span[2])


def backup(
    context: typer.Context, target: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")]
) -> None:
    """Copy the whole home, also while the node runs."""
    from likecase.operations.backup import back_up

    interrupt_on_sigterm()
    home = open_home(context)
    back_up(home.database, home.store, target)
    home.audit("backed up", user())
    say(f"Backed up to {target}. It holds patients' data.")


def restore(context: typer.Context, source: Annotated[Path, typer.Argument(metavar="DIR", help="A backup.")]) -> None:
    """Make a new home from a backup."""
    from likecase.operations.backup import restore as restore_home
    from likecase.storage.layout import Layout

    interrupt_on_sigterm()
    restore_home(source, Layout(home_path(context)))
    open_home(context).audit("restored", user())
    say(f"Restored to {home_path(context)}.")
