"""Finds the section of each sentence, to tell a report's own observations from history, advice and boilerplate."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from likecase.text.lexicon import Term
from likecase.text.records import Span
from likecase.text.tokens import Gap

Section = Literal["body", "history", "technique", "advice", "legend", "notice"]

_ASIDES: dict[str, Section] = {
    "aside_heading": "history",
    "technique_heading": "technique",
    "advice_heading": "advice",
    "legend_heading": "legend",
}
_HEADINGS = {*_ASIDES, "findings_heading", "closing_heading", "addendum_heading", "original_heading"}
_OPENING = ("aside_heading", "technique_heading", "findings_heading")
_HEADING_TERMS = 4


class Passage(NamedTuple):
    """A sentence, or the part of one from a heading on."""

    terms: list[Term]
    gap: Gap
    span: Span
    heading: str = ""
    """The cue of the heading that it starts with."""
    start: int = 0
    """Where the heading ends."""


def passages(terms: list[Term], gap: Gap, span: Span) -> Iterator[Passage]:
    """Cuts a sentence at its headings. A heading comes before a colon, or has a line to itself."""
    marked = [place for place, term in enumerate(terms) if term.cue in _HEADINGS]
    if not marked:
        yield Passage(terms, gap, span)
        return
    if marked[-1] == len(terms) - 1 and gap >= Gap.LINE and (len(terms) == 1 or _is_compound_heading(terms)):
        yield Passage(terms, gap, span, _compound_cue(terms), len(terms))
        return
    start, heading, length = 0, "", 0
    colon = next((place for place, term in enumerate(terms[: _HEADING_TERMS + 1]) if term.cue == ":"), 0)
    if marked[0] < colon and _is_compound_heading(terms[:colon]):
        heading, length = _compound_cue(terms[:colon]), colon + 1
    elif marked[0] == 0 and terms[0].cue == "addendum_heading":  # which a date often follows
        heading, length = terms[0].cue, 1
    elif colon and terms[colon - 1].cue == "addendum_heading":  # "Pathology addendum:"
        yield Passage(terms, gap, span, "addendum_heading")
        return
    for place in marked:
        # "Exam:" is a heading, and "since the last exam:" is not.
        may_head = place >= start + length and (place == 0 or terms[place].name != "examination")
        if may_head and place + 1 < len(terms) and terms[place + 1].cue == ":":
            if place:
                yield Passage(terms[start:place], gap, span, heading, length)
                gap = Gap.SENTENCE
            start, heading, length = place, terms[place].cue, 2
    yield Passage(terms[start:], gap, span, heading, length)


def _is_compound_heading(terms: Sequence[Term]) -> bool:
    """Tells whether terms make a heading such as "Conclusion and advice", "Comparison studies" or "Lung-RADS key"."""
    if len(terms) > _HEADING_TERMS:
        return False
    if terms[-1].cue == "legend_heading":
        return True
    if len(terms) > 1 and all(term.name in ("examination", "CT") or not term.cue for term in terms):
        return False
    return all(term.cue in _HEADINGS or term.kind in ("irrelevant", "word") for term in terms)


def _compound_cue(terms: Sequence[Term]) -> str:
    cues = [term.cue for term in terms if term.cue in _HEADINGS]
    cues.sort(key=lambda cue: cue == "technique_heading")
    return next((cue for cue in ("addendum_heading", "legend_heading") if cue in cues), cues[0])


def with_row_labels(text: list[Passage]) -> list[Passage]:
    """Repeats a form's heading in its rows: under "Masses:", "Left: none" becomes "Left: masses: none"."""
    found = list(text)
    heading = None
    for place, passage in enumerate(text):
        names = [term.name for term in passage.terms[:4]]
        if heading is not None and names[:1] in (["left"], ["right"]) and ":" in names[1:3]:
            colon = names.index(":")
            terms = [*passage.terms[: colon + 1], text[heading].terms[0], *passage.terms[colon:]]
            found[place], found[heading] = passage._replace(terms=terms), text[heading]._replace(terms=[])
        else:
            heading = place if passage.terms[0].clinical and names[1:] in ([], [":"]) else None
    return found


def in_order_written(text: list[Passage]) -> list[Passage]:
    """Moves an addendum that is printed above its report to the end."""
    headed = [(place, passage.heading) for place, passage in enumerate(text) if passage.heading]
    first = next((place for place, heading in headed if heading == "addendum_heading"), None)
    if first is None or any(term.clinical or term.name == "BI-RADS" for one in text[:first] for term in one.terms):
        return text
    later = [(place, heading) for place, heading in headed if place > first]
    start = next((place for place, heading in later if heading == "original_heading"), None)
    if start is None and any(heading == "findings_heading" for _, heading in later):
        start = next(place for place, heading in later if heading in _OPENING)
    return text if start is None else [*text[:first], *text[start:], *text[first:start]]


def sections(text: Sequence[Passage]) -> list[Section]:
    """Gives each passage the section that the headings put it in."""
    found: list[Section] = ["body"] * len(text)
    headed = [place for place, passage in enumerate(text) if passage.heading]
    next_is_findings = False
    for start, limit in reversed(list(pairwise([*headed, len(text)]))):
        if section := _ASIDES.get(text[start].heading):
            end = limit if next_is_findings else _aside_end(text, start, limit, section)
            found[start:end] = [section] * (end - start)
        else:
            next_is_findings = text[start].heading == "findings_heading"
    return found


def _aside_end(text: Sequence[Passage], start: int, limit: int, section: Section) -> int:
    """Finds the end of an aside that no Findings heading closes: its paragraph, or else its line or its sentence."""
    stands_alone = text[start].start == len(text[start].terms)
    first = min(start + 1 + stands_alone, limit)
    following = range(first, min(limit + 1, len(text)))
    paragraph_end = next((place for place in following if text[place].gap == Gap.PARAGRAPH), None)
    if paragraph_end and (stands_alone or section == "legend"):
        return paragraph_end
    before_technique = limit < len(text) and text[limit].heading in ("technique_heading", "aside_heading")
    if section == "legend" or (section == "advice" and stands_alone) or (before_technique and section == "history"):
        return paragraph_end or limit
    return next((place for place in following if text[place].gap >= Gap.LINE), first if section != "advice" else limit)
