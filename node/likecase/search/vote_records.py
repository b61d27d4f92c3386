"""What each vote has proved to be worth, and the calibration that follows. It imports no method."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from likecase.cases import Precedent, Tally, Vote
from likecase.library.transaction import CaseTransaction

BANDS = 20
FEWEST_PRECEDENTS = 30
"""A vote is compared with ever wider bands of others until they hold this many, or a third of them all."""
NO_SKILL = "in this library it has not proved better than chance"
UNMEASURED = "it has not been measured on enough of this library's patients yet"
_KEY = b"vote records"


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    """A map from raw votes to calibrated ones, and how the cases that it was fitted on turned out."""

    slope: float
    intercept: float
    patients: int
    """How many patients of the rarer class it was fitted on."""
    auc: float
    cases: tuple[int, ...] = ()
    """How many of the cases got a calibrated vote in each of `BANDS` equal bands."""
    positives: tuple[int, ...] = ()
    """How many of those were of the class voted for."""
    shipped: bool = False
    """Whether it came with Likecase, from the patients of a public collection."""

    def __call__(self, raw: float) -> float:
        """Platt's scaling, and then one imagined patient at 50%, so that few patients cannot make a vote certain."""
        scaled = logistic(self.slope * logit(raw) + self.intercept)
        return (scaled * self.patients + 0.5) / (self.patients + 1)

    def precedent(self, vote: float) -> Precedent:
        """How the cases with about this calibrated vote turned out."""
        wanted, low, high = min(FEWEST_PRECEDENTS, sum(self.cases) / 3), band_of(vote), band_of(vote) + 1
        # It never reaches across 50%, where the cases would speak for the opposite vote.
        first, last = (BANDS // 2, BANDS) if vote >= 0.5 else (0, BANDS // 2)
        while sum(self.cases[low:high]) < wanted and (low, high) != (first, last):
            low, high = max(low - 1, first), min(high + 1, last)
        return Precedent(sum(self.cases[low:high]), sum(self.positives[low:high]), self.shipped)

    def reliability(self, parts: int = 5) -> list[tuple[float, float]]:
        """For each used part of the votes' range, the mean vote and the share of positives, at equal class weights."""
        positives = [count / sum(self.positives) for count in self.positives]
        others = sum(self.cases) - sum(self.positives)
        weights = [share + (n - p) / others for share, n, p in zip(positives, self.cases, self.positives, strict=True)]
        points = []
        for part in range(parts):
            bands = range(part * BANDS // parts, (part + 1) * BANDS // parts)
            if weight := sum(weights[band] for band in bands):
                vote = sum(weights[band] * (band + 0.5) / BANDS for band in bands)
                points.append((round(vote / weight, 3), round(sum(positives[band] for band in bands) / weight, 3)))
        return points


class VoteRecord(msgspec.Struct, frozen=True, kw_only=True):
    """How one vote did on the library's own cases, each asked without its patient."""

    cases: int
    positives: int
    patients: int
    auc: float
    flattered: bool
    """Whether some of these patients shaped a shipped model, so that `auc` is too high."""
    given: bool
    """Whether the vote has shown skill."""
    roc: tuple[tuple[float, float], ...]
    """Points of the ROC curve: the false and the true positive rate."""
    calibration: Calibration

    def summary(self) -> str:
        """The record in one line."""
        line = f"AUC {self.auc:.2f} on {self.cases:,} cases of {self.patients:,} patients"
        if self.flattered:
            line += ", flattered because the shipped model was trained on some of them"
        if not self.given:
            return f"{line}; not given, since that does not prove it better than chance"
        if self.calibration.shipped:
            return f"{line}; calibrated as shipped, on other patients, for whom its AUC was {self.calibration.auc:.2f}"
        return f"{line}; calibrated on them"

    def as_json(self) -> dict[str, Any]:
        """The record as `status` gives it."""
        figures = {
            name: getattr(self, name) for name in ("given", "auc", "cases", "positives", "patients", "flattered")
        }
        curves = {"roc": self.roc, "reliability": self.calibration.reliability()}
        return figures | {"shipped_calibration": self.calibration.shipped, "summary": self.summary(), **curves}


@dataclass(frozen=True)
class VoteRecords:
    """One kind's measured votes, and the shipped calibrations that serve until a vote can be measured."""

    own: Mapping[str, VoteRecord]
    shipped: Mapping[str, Calibration]

    def withheld(self, name: str) -> str:
        """Why a vote is not given, or nothing if it is."""
        if name in self.own:
            return "" if self.own[name].given else NO_SKILL
        return "" if name in self.shipped else UNMEASURED

    def calibrated(self, tally: Tally, name: str = "") -> Tally:
        """A raw tally of a vote that is given, calibrated. The vote's `name` is its term, unless it is stated."""
        name = name or tally.term
        calibration = self.own[name].calibration if name in self.own else self.shipped[name]
        vote = calibration(tally.vote)
        return replace(tally, vote=vote, precedent=calibration.precedent(vote))

    def between_classes(self, vote: Vote, name: str = "") -> Vote:
        """A raw vote of `vote_on_classes`, calibrated, or an abstention if it is not given."""
        if not vote.tallies:
            return vote
        in_favour, against = vote.tallies
        if reason := self.withheld(name or in_favour.term):
            return Vote(abstention=reason)
        in_favour = self.calibrated(in_favour, name)
        return replace(vote, tallies=(in_favour, replace(against, vote=1 - in_favour.vote)))


def logit(share: float) -> float:
    share = min(max(share, 1e-6), 1 - 1e-6)
    return math.log(share / (1 - share))


def logistic(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2


def band_of(vote: float) -> int:
    return min(int(vote * BANDS), BANDS - 1)


def read_records(cases: CaseTransaction[Any]) -> dict[str, VoteRecord]:
    """The records of the live generation's votes, by their names."""
    stored = cases.tables["state"].parsed(_KEY, lambda value: msgspec.msgpack.decode(value, type=dict[str, VoteRecord]))
    return stored[0] if stored else {}


def write_records(cases: CaseTransaction[Any], records: Mapping[str, VoteRecord]) -> None:
    cases.tables["state"].put(_KEY, msgspec.msgpack.encode(records))


@cache
def read_shipped(path: Path) -> dict[str, Calibration]:
    """The calibrations in a file that `write_shipped` made."""
    return msgspec.json.decode(path.read_bytes(), type=dict[str, Calibration])


def write_shipped(path: Path, calibrations: Mapping[str, Calibration]) -> None:
    """Write calibrations, by the names of their votes, to be shipped with a model."""
    marked = {name: msgspec.structs.replace(one, shipped=True) for name, one in calibrations.items()}
    path.write_bytes(msgspec.json.format(msgspec.json.encode(marked), indent=0) + b"\n")
