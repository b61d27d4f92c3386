"""Finds what a report prints for every patient: keys to a scale's categories, and general notices."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from likecase.text.lexicon import Term
from likecase.text.parsing.clauses import VERBS
from likecase.text.parsing.sections import Passage, Section
from likecase.text.tokens import Gap

SCALES = ("BI-RADS", "category", "other scale")
_ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "iva": 4, "ivb": 4, "ivc": 4, "v": 5, "vi": 6}
CATEGORIES = {str(n): n for n in range(7)} | {f"0{n}": n for n in range(7)} | _ROMAN
_PARTICULAR = {"left", "right", "upper lobe", "middle lobe", "lower lobe", "lingula"}
_NOT_CATEGORIES = {"unit", "mm", "cm", "x", "clock", "edition"}
_BETWEEN_ENTRIES = 3
_TITLE_PASSAGES = 6
_TIES = {*SCALES, "compatible", "probable", "biopsy", "histology", "proven", "result", "benign", "error", "discordant"}
_STRANGE_IN_OPENING = 1
_STRANGE_LATER = 4
"""How many unknown words make such a sentence a history before the first finding, or a notice after it."""


def with_boilerplate(text: Sequence[Passage], sections: Sequence[Section]) -> list[Section]:
    """Marks the titles, histories, legends and notices that no heading announces."""
    found = list(sections)
    entries: list[tuple[int, int]] = []
    has_scale = has_tissue = False
    opening = next((n for n, one in enumerate(text) if any(term.kind == "finding" for term in one.terms)), 0)
    for number, passage in enumerate(text):
        names = {term.name for term in passage.terms}
        has_scale = has_scale or not names.isdisjoint(SCALES)
        has_tissue = has_tissue or not names.isdisjoint(("biopsy", "histology", "lumpectomy", "mastectomy"))
        cues = {term.cue for term in passage.terms}
        if found[number] == "body" and "history" in cues and names.isdisjoint((*SCALES, "mm", "cm")):
            found[number] = "history"
        if found[number] != "body" or not names.isdisjoint(_PARTICULAR):
            continue
        if number < _TITLE_PASSAGES and "CT" in names and _is_title(text, number):
            found[number] = "technique"
        elif "notice" in cues or any(term.name == "other scale" for term in passage.terms[passage.start :][:3]):
            found[number] = "notice"
        elif not has_tissue and _is_untied(passage, names, _STRANGE_IN_OPENING if number < opening else _STRANGE_LATER):
            found[number] = "history" if number < opening else "notice"
        if has_scale and not names.isdisjoint(CATEGORIES):
            entries += [(number, value) for value in _entries(passage.terms[passage.start :])]
    for first, last in _legends(entries):
        # The last entry's wording, "known biopsy-proven malignancy", may be a sentence of its own.
        last += last + 1 < len(text) and text[last + 1].gap < Gap.LINE and not text[last + 1].heading
        found[first : last + 1] = ["legend"] * (last + 1 - first)
    return found


def is_quantity(terms: Sequence[Term], place: int) -> bool:
    """Tells whether a number is followed by a unit, and so is no category."""
    return place + 1 < len(terms) and terms[place + 1].name in _NOT_CATEGORIES


def _is_untied(passage: Passage, names: set[str], strange: int) -> bool:
    """Tells a sentence that names a diagnosis among unknown words, with nothing to tie it to images or tissue."""
    if not any(term.kind == "diagnosis" for term in passage.terms if term.clinical):
        return False
    kinds = [term.kind for term in passage.terms]
    if passage.heading == "closing_heading" or "finding" in kinds or "anatomy" in kinds:
        return False
    is_weighed = any(term.cue in ("doubts", "prefers", "denies", "denied") for term in passage.terms)
    return kinds.count("word") >= strange and names.isdisjoint(_TIES) and not is_weighed


def _is_title(text: Sequence[Passage], number: int) -> bool:
    """Tells a line such as "CT chest, pulmonary embolism", which names what was looked for."""
    terms = text[number].terms
    has_own_line = text[number].gap >= Gap.LINE and all(one.gap >= Gap.LINE for one in text[number + 1 : number + 2])
    states = any(term.cue in (*VERBS, ":", "particular", "denies") or term.name == "compatible" for term in terms)
    return has_own_line and not states and number + 1 < len(text) and not text[number].heading


def _entries(terms: Sequence[Term]) -> Iterator[int]:
    """Yields the categories in a sentence that may be entries of a legend."""
    for place, term in enumerate(terms):
        if term.name in CATEGORIES and not is_quantity(terms, place):
            numbers_a_list = place == 0 and all(other.cue == ")" for other in terms[1:2])
            is_range = place + 2 < len(terms) and terms[place + 1].kind == "number" and is_quantity(terms, place + 1)
            if not numbers_a_list and not is_range:
                yield CATEGORIES[term.name]


def _legends(entries: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Yields the first and last passage of each run of three or more categories in their order."""
    runs = [[entry] for entry in entries[:1]]
    for (last_number, last), (number, value) in pairwise(entries):
        if number - last_number <= _BETWEEN_ENTRIES and (value == last + 1 or value == last == 4):
            runs[-1].append((number, value))
        else:
            runs.append([(number, value)])
    return ((run[0][0], run[-1][0]) for run in runs if run[-1][1] - run[0][1] >= 2)
