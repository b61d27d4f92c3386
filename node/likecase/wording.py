"""The words that every answer shares, and what a kind of case must say for its own answers to be written."""

from collections.abc import Sequence
from dataclasses import dataclass

from likecase.cases import Code, Match, Result, Tally, Vote

DECISION_SUPPORT = "Decision support only. Likecase is not a cleared medical device."


@dataclass(frozen=True)
class Gauge:
    """A vote to draw as a bar, and the words at the bar's two ends."""

    tally: Tally
    low: str = ""
    high: str = ""


@dataclass(frozen=True)
class NamedVote:
    """A vote as a number in the overlay. Its name is one word and "vote", by which `dicom.own` knows it again."""

    code: str
    name: str
    vote: float


class Wording:
    """How answers are worded and pictured. This one serves a notice, and each kind of case has a subclass."""

    subject = "request"
    """What one result is about."""
    disclaimer = DECISION_SUPPORT
    detail_name = "Finding"
    """What the list calls each line of `details`."""
    has_montage = False
    procedure = Code()
    """The procedure that an overlay reports. Only results with a box on an image get an overlay."""
    caption_lines = 2
    """How many lines the montage keeps under each case."""
    picture_context = 0.0
    """How many times wider than the drawn box a result's picture is, or 0 if it shows no box."""
    picture_side = 0
    """How many pixels wide the montage shows a picture, where the kind needs more than the usual."""

    def verdict(self, result: Result) -> str:
        """The vote and, after a colon, the count that it rests on. Or why there is none."""
        return no_vote(result.vote)

    def record(self, result: Result) -> str:
        """How the cases turned out that got a vote like the verdict's. See `record_line`."""
        return ""

    def summary(self, views: Sequence[Result]) -> tuple[list[str], Tally | None]:
        """The montage's heading for one lesion, a verdict first, and the vote to draw beside it."""
        first, gauge = views[0], self.gauge(views[0])
        others = [f"{view.where}: {self.verdict(view)}" for view in views[1:]]
        lines = [self.verdict(first), self.record(first), *others, *self.details(first)]
        return list(filter(None, lines))[:5], gauge.tally if gauge else None

    def details(self, result: Result) -> list[str]:
        """The lines under the verdict and its record."""
        return []

    def gauge(self, result: Result) -> Gauge | None:
        """The vote that the verdict states. It is drawn in the console only if its ends have words."""
        return None

    def overlay_votes(self, result: Result) -> list[NamedVote]:
        """The votes to print beside a region in the viewer."""
        return []

    def has_answered(self, result: Result) -> bool:
        """Whether the result is complete, so that asking again at once could give no more."""
        return bool(result.vote.tallies)

    def title(self, match: Match) -> str:
        """The words over a case's picture."""
        return f"{match.rank}. {headline(match)}"

    def subtitle(self, match: Match) -> str:
        """The words under a case's picture."""
        return features(match)

    def compared(self, match: Match) -> str:
        """The words under a case's picture in a comparison."""
        return "; ".join(filter(None, [size(match.size_mm) or "size not known", *match.traits, proof(match)]))

    def emphasis(self, match: Match) -> int:
        """How strongly the montage marks a case, from 0 to 2."""
        return 0


def no_vote(vote: Vote) -> str:
    """The verdict where no vote is given."""
    return f"No vote: {vote.abstention or 'there are no similar cases'}"


def record_line(tally: Tally, cases: str, was: str, were: str) -> str:
    """A vote's record, such as "Of 61 masses here with a vote this low, 5 were cancers".

    `cases` is the plural of what was voted on. `was` and `were` say of one and of several that the vote's term applied.
    """
    if not (past := tally.precedent):
        return ""
    where = "of a public collection" if past.shipped else "here"
    level = "this low" if tally.vote < 0.35 else "this high" if tally.vote > 0.65 else "like this"
    shipped = " (shipped calibration)" if past.shipped else ""
    if not past.cases:
        return f"None of the {cases} {where} has had a vote {level}{shipped}"
    outcome = f"{past.positives or 'none'} {were if past.positives > 1 else was}"
    return f"Of {past.cases:,} {cases} {where} with a vote {level}, {outcome}{shipped}"


def percent(share: float) -> str:
    """A share in percent. It is never rounded to 0%, to 100% or up to the threshold of 50%."""
    if 0 < share < 0.01:
        return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    whole = round(share * 100)
    return f"{whole - (whole in (50, 100) and share * 100 < whole)}%"


def location(result: Result) -> str:
    """Where a region lies and who marked it, such as "Left MLO, as drawn"."""
    how = "proposed by Likecase" if result.proposed else "as drawn"
    return sentence(", ".join(filter(None, [result.where, how])))


def headline(match: Match) -> str:
    """What a case is: its label and pathology, or its diagnoses."""
    return sentence(", ".join(filter(None, [match.label, match.pathology, *match.diagnoses])))


def features(match: Match) -> str:
    """A case's shape, margins and findings."""
    terms = [
        term.lower().replace("_", " ") for term in (match.shape, match.margins and f"{match.margins} margins") if term
    ]
    terms += match.traits
    if terms or match.findings or match.label or match.diagnoses:
        return ", ".join([*terms, *match.findings])
    return "no findings reported" if match.reported else "no report"


def caption(match: Match) -> str:
    """One case without its rank, such as "Mass, benign; 91% similar; oval; case 7KQ2"."""
    parts = [headline(match), f"{percent(match.score)} similar", size(match.size_mm), features(match), proof(match)]
    return "; ".join([*filter(None, parts), f"{'public case' if match.credit else 'case'} {match.reference}"])


def proof(match: Match) -> str:
    """What a case's pathology is and how it is known, such as "fibroadenoma, proved by biopsy"."""
    how = {"biopsy": "proved by biopsy", "without biopsy": "no biopsy", "opinion": "a reader's opinion"}
    known = how.get(match.certainty, "proof not recorded")
    return ", ".join(filter(None, [match.histology, known])) if match.pathology else ""


def size(millimetres: float | None) -> str:
    return f"{millimetres:.0f} mm" if millimetres else ""


def sentence(words: str) -> str:
    """The words with a capital first letter."""
    return words[:1].upper() + words[1:]
