"""Reads a report's structure: what it is about, its findings, its biopsy results, and what each breast teaches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from likecase.cases import Code, Side
from likecase.text.breast.birads import Assessment, assessments
from likecase.text.breast.corrections import correction
from likecase.text.breast.coverage import only_side
from likecase.text.breast.pathology import with_pathology
from likecase.text.breast.teaching import BOTH, Teaching, Vocabulary
from likecase.text.parsing.assertion import State
from likecase.text.parsing.retractions import with_retractions
from likecase.text.parsing.statements import Statement, statements
from likecase.text.reading import Reader
from likecase.text.records import Breast, Reason, ReportContent, Subject
from likecase.text.structure import findings
from likecase.text.structure.biopsies import BiopsyReader
from likecase.text.structure.context import Context, contexts
from likecase.text.structure.observations import Observation
from likecase.text.structure.observer import Observer
from likecase.text.structure.subject import SAMPLING, Organs, read_subject
from likecase.text.terminology import Terminology

_FAR = 4


@dataclass(frozen=True)
class _Rules:
    """What the rules derive from a terminology, once."""

    organs: Organs
    observer: Observer
    biopsies: BiopsyReader
    vocabulary: Vocabulary


@lru_cache(4)
def _rules(terminology: Terminology) -> _Rules:
    organs = Organs.from_terminology(terminology)
    return _Rules(
        organs, Observer(terminology), BiopsyReader(terminology, organs), Vocabulary.from_terminology(terminology)
    )


def read_content(reader: Reader, text: str, about: Sequence[Code] = ()) -> ReportContent:
    """Reads one report, followed by its addenda, each under a heading such as "Addendum:".

    `about` are the codes of its header. Raises UnusableError for a report that is too long.
    """
    terminology, parse = reader.terminology, reader.parser.parse(text)
    rules = _rules(terminology)
    sentences = statements(with_retractions(parse.clauses, terminology))
    subject = read_subject(sentences, about, reader.parser.languages, rules.organs)
    context = contexts(sentences, subject)
    observations = rules.observer.observations(sentences, context, subject)
    biopsies = rules.biopsies.read(sentences, context, subject)
    given = assessments(sentences, context) if subject.organ == "breast" else []
    if subject.organ == "breast":
        observations = [one for one in observations if not _is_boilerplate(one, given)]
        if only := only_side(sentences):
            for one in observations:
                one.sides = only if one.sides == "" else one.sides
        findings.take_back(sentences, observations, rules.vocabulary.markable)
    groups = findings.groups(observations)

    breasts: dict[Side, Breast]
    if corrected := correction(sentences, observations):
        breasts = dict.fromkeys(BOTH, Breast(reason=Reason.CORRECTED, sentence=corrected.span))
        biopsies = [
            (number, replace(one, pathology="", reason=Reason.CORRECTED) if number <= corrected.addendum else one)
            for number, one in biopsies
        ]
    if reason := _why_no_mammogram(subject, parse.known, _has_mammogram(sentences, context, subject)):
        breasts = dict.fromkeys(BOTH, Breast(reason=reason))
    elif not corrected:
        teaching = Teaching(sentences, groups, given, rules.vocabulary, terminology)
        breasts = {side: teaching.breast(side) for side in BOTH}
    records = tuple(group.record(terminology) for group in groups)
    breasts, results = with_pathology(breasts, biopsies, records, subject)
    disputes = (one for one in sentences if one.places("discordant", up_to=State.AFFIRMED))
    discordance = next((one.span for one in disputes if one.has(*SAMPLING, "result")), None)
    return ReportContent(subject, records, results, breasts, discordance)


def _has_mammogram(text: Sequence[Statement], context: Sequence[Context], subject: Subject) -> bool:
    """Tells whether a mammogram is reported. Under another modality's title it needs a heading of its own."""
    if subject.modalities and "mammography" not in subject.modalities:
        headings = (one for one in text if len(one.terms) <= 2 or ":" in one.names[:4])
        return any("mammography" in one.names[:3] and "mammography" in one.modalities.values() for one in headings)
    return any("mammography" in one.modalities for one in context)


def _why_no_mammogram(subject: Subject, known: bool, has_mammogram: bool) -> Reason | None:
    if not known:
        return Reason.UNKNOWN_LANGUAGE
    if subject.organ != "breast":
        return Reason.NOT_BREAST
    return Reason.NOT_MAMMOGRAM if subject.procedure == "biopsy" or not has_mammogram else None


def _is_boilerplate(one: Observation, given: Sequence[Assessment]) -> bool:
    """Tells a finding that is only spoken of: what dense tissue could hide, or a footer after the last assessment."""
    statement = one.statement
    if one.size_mm or one.site or one.descriptors or statement.has("left", "right") or statement.addendum:
        return False
    for tissue in statement.places("composition")[:1]:
        between = statement.terms[tissue : one.place]
        is_seen = any(
            t.cue in ("opens", "with") or t.name in ("observed", "multiple") for t in statement.terms[tissue:]
        )
        if one.state == State.DOUBTED or (len(between) > _FAR and not is_seen):
            return True
    last = next(
        (assessment.statement for assessment in reversed(given[-50:]) if not assessment.statement.addendum), None
    )
    cues = {term.cue for term in statement.terms}
    is_stated = (
        "doubts" not in cues
        and not statement.has("palpable")
        and ("opens" in cues or statement.has("new", "also", "additional"))
    )
    return last is not None and statement.span > last.span and not is_stated and not one.refers_back
