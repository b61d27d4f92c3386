"""The votes' records, as `likecase status` prints them."""

from collections.abc import Mapping, Sequence
from typing import Any

from likecase.cli.output import say

_BARS = "▁▂▃▄▅▆▇█"


def print_votes(votes: Mapping[str, Mapping[str, Any]]) -> None:
    """A line for each vote that is given, with its calibration as bars, and one that names those that are not."""
    for kind, records in votes.items():
        for name, record in records.items():
            if record["given"]:
                bars = _bars(record["reliability"])
                say(f"Vote on {name}: {record['summary']}. Share that had it, by rising vote: {bars}")
        if failed := [f"{name} (AUC {record['auc']:.2f})" for name, record in records.items() if not record["given"]]:
            say(f"Not proved better than chance on {kind}, so not given: {', '.join(failed)}.")


def _bars(points: Sequence[tuple[float, float]]) -> str:
    return "".join(_BARS[min(int(share * len(_BARS)), len(_BARS) - 1)] for _, share in points)
