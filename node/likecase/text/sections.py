"""Tells a report's own observations from its asides: history, indication, technique, comparison and advice."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from likecase.text.lexicon import Term
from likecase.text.tokens import Gap


class Passage(NamedTuple):
    """A sentence, or the part of one from a heading on."""

    terms: list[Term]
    gap: Gap
    heading: str = ""
    """The cue of the heading that it starts with."""


def passages(terms: list[Term], gap: Gap) -> Iterator[Passage]:
    """A heading comes before a colon, or has a line to itself."""
    if len(terms) == 1 and gap >= Gap.LINE and terms[0].cue.endswith("_heading"):
        yield Passage(terms, gap, terms[0].cue)
        return
    start, heading = 0, ""
    for place, (term, following) in enumerate(pairwise(terms)):
        is_heading = following.cue == ":" and term.cue.endswith("_heading")
        if is_heading or (place == 0 and term.cue == "addendum_heading"):  # which a date often follows
            if place:
                yield Passage(terms[start:place], gap, heading)
                gap = Gap.SENTENCE
            start, heading = place, term.cue
    yield Passage(terms[start:], gap, heading)


def asides(text: Sequence[Passage]) -> set[int]:
    """The places of the passages that are asides."""
    found: set[int] = set()
    headed = [place for place, passage in enumerate(text) if passage.heading]
    next_is_findings = False
    for start, end in reversed(list(pairwise([*headed, len(text)]))):
        if text[start].heading == "aside_heading":
            found.update(range(start, end if next_is_findings else _aside_end(text, start, end)))
        else:
            next_is_findings = text[start].heading == "findings_heading"
    return found


def _aside_end(text: Sequence[Passage], start: int, limit: int) -> int:
    """With no heading to open the findings, an aside is the paragraph under its heading, or a line, or a sentence."""
    stands_alone = len(text[start].terms) == 1 or text[start].terms[-1].cue == ":"
    first = start + 1 + stands_alone
    breaks = (place for place in range(first, min(limit + 1, len(text))) if text[place].gap == Gap.PARAGRAPH)
    if stands_alone and (paragraph_end := next(breaks, None)):
        return paragraph_end
    line_end = next((place for place in range(first, min(limit + 1, len(text))) if text[place].gap >= Gap.LINE), first)
    return min(line_end, limit)
