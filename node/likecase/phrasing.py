"""The words of an answer, shared by the SRs, the montage, the command line and the console."""

from likecase.cases import Match, Result, Tally

DECISION_SUPPORT = "Decision support only. Likecase is not a cleared medical device."
MASSES_ONLY = "On mammograms it looks for masses only and does not exclude cancer."


FEWEST_TO_NAME = 3
"""A finding that fewer of the voters have gets no line, however rare it is in the library: it may well be chance."""


def stands_out(tally: Tally) -> bool:
    return tally.count >= FEWEST_TO_NAME and tally.vote > 0.5


def disclaimer(kind: str) -> str:
    """A notice or a report may concern a mammogram, so only chest exams go without the second sentence."""
    return DECISION_SUPPORT if kind == "exams" else f"{DECISION_SUPPORT} {MASSES_ONLY}"


def percent(share: float) -> str:
    """Rounded, but never to 0%, 100% or up to the threshold of 50% from a share that is not there."""
    if 0 < share < 0.01:
        return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    whole = round(share * 100)
    return f"{whole - (whole in (50, 100) and share * 100 < whole)}%"


def verdict(kind: str, result: Result) -> str:
    """The vote and the count that it rests on, or why there is none."""
    vote = result.vote
    if kind == "reports" and not vote.abstention:
        count = len(result.matches)
        return f"{count or 'No'} {'cases have similar reports' if count > 1 else 'case has a similar report'}"
    if vote.abstention or not vote.voters:
        return f"No vote: {vote.abstention or 'there are no similar cases'}"
    if kind == "regions":
        mass = vote.tallies[0]
        are = "are masses" if mass.count > 1 else "is a mass"
        return (
            f"Mass vote {percent(mass.vote)}: {mass.count or 'none'} of the {vote.voters} most similar cases {are}, "
            f"against {percent(mass.library_share)} of the library"
        )
    if not vote.tallies or not stands_out(vote.tallies[0]):
        return f"No finding stands out among the {vote.voters} most similar exams"
    return finding_line(vote.tallies[0], vote.voters)


def finding_line(tally: Tally, voters: int) -> str:
    return (
        f"{sentence(tally.term)} vote {percent(tally.vote)}: in {tally.count} of the {voters} most similar exams, "
        f"against {percent(tally.library_share)} of the library"
    )


def details(kind: str, result: Result) -> list[str]:
    """The lines under the verdict: how a region's masses turned out, or an exam's further findings."""
    vote = result.vote
    if vote.abstention or not vote.tallies:
        return []
    if kind == "regions":
        return [line] if (line := pathology_line(result)) else []
    lines = [finding_line(tally, vote.voters) for tally in vote.tallies if tally.count >= FEWEST_TO_NAME]
    return [line for line in lines if line != verdict(kind, result)]


def pathology_line(result: Result) -> str:
    """How many of the voting masses proved malignant or benign. Empty if no mass voted."""
    vote = result.vote
    masses = vote.tallies[0].count if vote.tallies and not vote.abstention else 0
    if not masses:
        return ""
    if masses == 1:
        outcome = "malignant" if vote.malignant else "benign" if vote.benign else ""
        return f"That mass proved {outcome}" if outcome else "That mass has no known pathology"
    unknown = masses - vote.malignant - vote.benign
    if unknown == masses:
        return f"None of those {masses} masses has a known pathology"
    rest = f"; {unknown} {'has' if unknown == 1 else 'have'} no known pathology" if unknown > 0 else ""
    return f"Of those {masses} masses, {vote.malignant} proved malignant and {vote.benign} benign{rest}"


def location(result: Result) -> str:
    """Such as "Left MLO, as drawn"."""
    how = "proposed by Likecase" if result.proposed else "as drawn"
    return sentence(", ".join(filter(None, [result.where, how])))


def headline(match: Match) -> str:
    """What a case is: its label and pathology, or its diagnoses."""
    return sentence(", ".join(filter(None, [match.label, match.pathology, *match.diagnoses])))


def features(match: Match) -> str:
    """A mass's shape and margins, or an exam's findings."""
    terms = [
        term.lower().replace("_", " ") for term in (match.shape, match.margins and f"{match.margins} margins") if term
    ]
    if terms or match.findings or match.label or match.diagnoses:
        return ", ".join([*terms, *match.findings])
    return "no findings reported" if match.reported else "no report"


def caption(match: Match) -> str:
    """One case without its rank, such as "Mass, benign; 91% similar; oval; case 7KQ2"."""
    parts = [headline(match), f"{percent(match.score)} similar", features(match), f"case {match.reference}"]
    return "; ".join(filter(None, parts))


def sentence(words: str) -> str:
    return words[:1].upper() + words[1:]
