"""Waiting for the node to learn, and saying what it has learnt."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from likecase.cli.output import print_table, progress, say
from likecase.kinds.registry import all_kinds

if TYPE_CHECKING:
    from likecase.pipeline.home import Home


@contextmanager
def learning(home: "Home") -> Iterator[None]:
    """After the block, wait until all that came is learnt from, and say what that has changed."""
    from likecase.pipeline.node import drain

    before, untaught = home.status.summary(), Counter(home.status.untaught())
    yield
    with progress() as bar:
        task = bar.add_task("Learning", total=None)
        drain(home, lambda left: bar.update(task, description=f"Learning, {left} to go"))
    after = home.status.summary()
    say(f"The library holds {after['cases']} cases ({after['cases'] - before['cases']:+}).")
    for kind in all_kinds():
        change = {name: number - before[kind.name][name] for name, number in after[kind.name].items()}
        if any(change.values()):
            say(f"Learnt {kind.name}: {kind.counts_line.format(**change)}.")
    say_untaught(Counter(home.status.untaught()) - untaught)
    if after["review"]:
        say(f"Doubts that wait for a person: {after['review']}. See `likecase review`.")


def say_untaught(untaught: Mapping[tuple[Any, str], int]) -> None:
    """Print how many reports and drawings have taught nothing, for each reason."""
    if untaught:
        rows = ((f"{number} {what if number > 1 else what[:-1]}", why) for (what, why), number in untaught.items())
        print_table(("Taught nothing", "Because"), rows)
