"""The words of an answer about lung nodules. They keep a rating apart from a proof, and give no advice."""

from collections import Counter

from likecase.cases import Code, Match, Result
from likecase.nodules.traits import TRAITS
from likecase.wording import DECISION_SUPPORT, Gauge, NamedVote, Wording, no_vote, percent, record_line, sentence, size

COMPARED = 10
"""How many of the best matches the shared traits and the biopsy results are counted among."""


class NoduleWording(Wording):
    subject = "nodule"
    disclaimer = f"{DECISION_SUPPORT} A nodule's vote rests on radiologists' ratings and is no probability of cancer."
    has_montage = True
    procedure = Code("169069000", "SCT", "Computed tomography of chest")
    caption_lines = 3
    picture_side = 320

    def verdict(self, result: Result) -> str:
        vote = result.vote
        suspicious, unsuspicious = vote.tally("suspicious"), vote.tally("unsuspicious")
        if not (suspicious and unsuspicious):
            return no_vote(vote)
        return (
            f"Suspicion vote {percent(suspicious.vote)}: of the {vote.voters} most similar rated nodules, radiologists "
            f"rated {suspicious.count} suspicious, {vote.voters - suspicious.count - unsuspicious.count} indeterminate "
            f"and {unsuspicious.count} unsuspicious"
        )

    def details(self, result: Result) -> list[str]:
        """The nodule's size, the traits that its matches share, and what biopsies proved of them."""
        lines = []
        if result.size_mm:
            scale = f". Every picture is {result.picture_mm:.0f} mm wide" if result.picture_mm else ""
            lines.append(f"Size: about {result.size_mm:.0f} mm at its longest on this slice{scale}")
        if not (best := result.matches[:COMPARED]):
            return lines
        stated = Counter(value for match in best for value in match.traits)
        commonest = (max(values, key=stated.__getitem__) for values in TRAITS.values())
        if shared := [f"{stated[value]} {value}" for value in commonest if 2 * stated[value] > len(best)]:
            lines.append(f"Traits shared by the {len(best)} most similar: {', '.join(shared)}")
        proved = Counter(map(_proved, best))
        outcome = "none has a biopsy result"
        if proved[""] < len(best):
            outcome = f"{proved['malignant']} proved malignant and {proved['benign']} benign by biopsy"
        return [*lines, f"A rating is an opinion, not a proof. Of the {len(best)} most similar, {outcome}"]

    def record(self, result: Result) -> str:
        tally = result.vote.tally("suspicious")
        return (
            record_line(tally, "clearly rated nodules", "was rated suspicious", "were rated suspicious")
            if tally
            else ""
        )

    def gauge(self, result: Result) -> Gauge | None:
        return Gauge(tally, "Unsuspicious", "Suspicious") if (tally := result.vote.tally("suspicious")) else None

    def overlay_votes(self, result: Result) -> list[NamedVote]:
        tally = result.vote.tally("suspicious")
        return [NamedVote("SUSPICIONVOTE", "Suspicion vote", tally.vote)] if tally else []

    def title(self, match: Match) -> str:
        return f"{match.rank}. {sentence(f'proved {match.pathology}' if _proved(match) else match.label or '')}"

    def subtitle(self, match: Match) -> str:
        return ", ".join(filter(None, [size(match.size_mm), *match.traits]))

    def emphasis(self, match: Match) -> int:
        return 2 if match.pathology == "malignant" else int(match.label == "rated suspicious" and not match.pathology)


def _proved(match: Match) -> str:
    """A nodule's pathology if a biopsy gave it. Staff may also call one benign without a biopsy."""
    return match.pathology if match.certainty == "biopsy" else ""
