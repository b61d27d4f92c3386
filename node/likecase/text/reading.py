"""Reads a report: its words, its terms, and the findings and diagnoses that it affirms."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from likecase.errors import UnusableError
from likecase.text import assertion, sections
from likecase.text.assertion import State
from likecase.text.lexicon import Lexicon, Term
from likecase.text.sites import Sites
from likecase.text.terminology import Language, Terminology
from likecase.text.tokens import Gap, Sentence, sentences

MAX_CHARACTERS = 500_000
NOTHING_FOUND = "<nothing found>"
_RULES = 2
"""Raise this when a change of code reads reports differently, so that libraries index them again."""
_CLINICAL = ("finding", "diagnosis")
_KNOWN_SHARE = 0.2
_FOREIGN_SHARE = 0.04

Role = Literal["finding", "detail", "diagnosis", "incidental", "doubted", "word"]


class Mention(NamedTuple):
    """A concept at a place in its clause, with its site resolved."""

    name: str
    state: State
    place: int


class Clause(NamedTuple):
    terms: list[Term]
    states: list[State]
    mentions: list[Mention]
    gap: Gap
    heading: str
    aside: bool
    """It belongs to the history, indication, technique or the like."""


@dataclass(frozen=True)
class Reading:
    findings: tuple[str, ...]
    """The terminology's names, never the report's words, so that another patient's record may show them."""
    diagnoses: tuple[str, ...]
    stems: tuple[str, ...]
    """Every word in order, for plain tf-idf."""
    terms: tuple[Term, ...]
    """Every concept and other word in order, denied or not, for the paper's variants."""
    stated: tuple[tuple[str, Role], ...]
    """What the report says is there: its findings and diagnoses, and its other words as often as they occur."""


def joined(readings: Iterable[Reading]) -> Reading:
    """A patient's reports as one text, as in the paper."""
    parts = list(readings)
    findings = tuple(dict.fromkeys(name for part in parts for name in part.findings))
    stated = [entry for part in parts for entry in part.stated if not (findings and entry[0] == NOTHING_FOUND)]
    return Reading(
        findings,
        tuple(dict.fromkeys(name for part in parts for name in part.diagnoses)),
        tuple(stem for part in parts for stem in part.stems),
        tuple(term for part in parts for term in part.terms),
        tuple(stated),
    )


def joined_within(groups: Sequence[Hashable], readings: Sequence[Reading | None]) -> list[Reading | None]:
    """For each reading, all those of its group as one."""
    members = defaultdict(list)
    for group, reading in zip(groups, readings, strict=True):
        if reading:
            members[group].append(reading)
    whole = {group: joined(parts) for group, parts in members.items()}
    return [whole.get(group) for group in groups]


def affirmed(report: Reading, diagnosis: Reading) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The findings and the diagnoses of a case that has a report, a stated diagnosis or both."""
    return joined([report, diagnosis]).findings, joined([diagnosis, report]).diagnoses


class Reader:
    """Reads by the shipped terminologies, and then a site's own. Threads may share one."""

    def __init__(self, extra_terminologies: Sequence[Path] = ()) -> None:
        self.terminology = terminology = Terminology(extra_terminologies)
        self.name = f"{_RULES}-{terminology.digest}"
        self._lexicons = [Lexicon(language, terminology.kinds) for language in terminology.languages.values()]
        self._no_lexicon = Lexicon(Language(), {})
        self._linking = {
            words[0]
            for language in terminology.languages.values()
            for words, name in [*language.concepts, *language.cues]
            if len(words) == 1 and name in ("preposition", "definite", "to", "denies", "and", "or", "with", "verb")
        }
        self._headings = {
            words[-1]
            for language in terminology.languages.values()
            for words, cue in language.cues
            if cue == "aside_heading"
        }
        self._sites = Sites(terminology)

    def read(self, text: str) -> Reading:
        stems, passages = self._passages(text)
        clauses = [clause for clause in self._clauses(passages) if not clause.aside]
        kinds, sited = self.terminology.kinds, self.terminology.sited
        mentions = [mention for clause in clauses for mention in clause.mentions]
        clinical = [mention for mention in mentions if kinds[mention.name] in _CLINICAL]
        named = [name for name, state, _ in clinical if state == State.AFFIRMED]
        affirmed = self.implied(named)
        roles = {name: self._role(name) for name in affirmed}
        if set(roles.values()) <= {"incidental"} and any(State.DENIED in clause.states for clause in clauses):
            roles[NOTHING_FOUND] = "diagnosis"
        for name in self.implied(name for name, state, _ in clinical if state == State.DOUBTED):
            roles.setdefault(name, "doubted")
        words = [name for name, state, _ in mentions if state == State.AFFIRMED and kinds[name] not in _CLINICAL]
        for terms, states, *_ in clauses:
            words += [t.name for t, s in zip(terms, states, strict=True) if t.kind == "word" and s == State.AFFIRMED]
        # "Lung nodule" needs no "nodule" beside it.
        broader = self.implied(other for name in named for other in self.terminology.implies.get(name, ()))
        shown = [name for name in affirmed if not (name in broader and name in sited)]
        return Reading(
            findings=tuple(name for name in shown if kinds[name] == "finding"),
            diagnoses=tuple(name for name in shown if kinds[name] == "diagnosis"),
            stems=tuple(stem for stem in stems if stem[0].isalpha()),
            terms=tuple(term for passage in passages for term in passage.terms if term.kind not in ("mark", "number")),
            stated=(*roles.items(), *((word, "word") for word in words)),
        )

    def clauses(self, text: str) -> list[Clause]:
        return list(self._clauses(self._passages(text)[1]))

    def implied(self, names: Iterable[str]) -> dict[str, None]:
        """The concepts in order, each followed by those that it implies."""
        found: dict[str, None] = {}
        waiting = list(names)[::-1]
        while waiting:
            if (name := waiting.pop()) not in found:
                found[name] = None
                waiting += self.terminology.implies.get(name, ())
        return found

    def _role(self, name: str) -> Role:
        terminology = self.terminology
        if name in terminology.lists["incidental"]:
            return "incidental"
        if terminology.kinds[name] == "diagnosis":
            return "diagnosis"
        refines = any(other not in terminology.lists["incidental"] for other in terminology.implies.get(name, ()))
        return "detail" if refines or name in terminology.lists["details"] else "finding"

    def _passages(self, text: str) -> tuple[list[str], list[sections.Passage]]:
        if len(text) > MAX_CHARACTERS:
            raise UnusableError(f"the report is longer than {MAX_CHARACTERS:,} characters")
        found = list(sentences(text, self._linking, self._headings))
        usual = self._language(found)
        all_stems: list[str] = []
        passages: list[sections.Passage] = []
        for tokens, gap in found:
            lexicon = self._language_of_sentence(tokens, usual)
            stems = list(map(lexicon.stem, tokens))
            all_stems += stems
            passages += sections.passages(lexicon.terms(tokens, stems), gap)
        return all_stems, passages

    def _language(self, text: Sequence[Sentence]) -> Lexicon:
        """The language that knows most of the words. A kindred one would know the findings but miss their negation."""
        words = {token for sentence in text for token in sentence.tokens if token[0].isalpha()}
        best = max(self._lexicons, key=lambda lexicon: sum(map(lexicon.knows, words)) + len(lexicon.words & words))
        known, foreign = sum(map(best.knows, words)), len(best.foreign & words)
        is_ours = known >= _KNOWN_SHARE * len(words) and foreign <= min(_FOREIGN_SHARE * len(words), 2)
        return best if is_ours else self._no_lexicon

    def _language_of_sentence(self, tokens: Sequence[str], usual: Lexicon) -> Lexicon:
        """Coded entries arrive in English, whatever the language of the text around them."""
        known = sum(map(usual.knows, tokens))
        if known * 3 > len(tokens) * 2:
            return usual
        best = max(self._lexicons, key=lambda lexicon: sum(map(lexicon.knows, tokens)))
        needed = known + 2 if usual is not self._no_lexicon else max(3, sum(token.isalpha() for token in tokens))
        return best if sum(map(best.knows, tokens)) >= needed else usual

    def _clauses(self, passages: Sequence[sections.Passage]) -> Iterator[Clause]:
        asides = sections.asides(passages)
        main = self._sites.main(Counter(t.name for passage in passages for t in passage.terms if t.kind == "anatomy"))
        for number, (sentence, gap, heading) in enumerate(passages):
            if heading:
                sentence = sentence[2 if sentence[1:2] and sentence[1].cue == ":" else 1 :]
            for terms in assertion.clauses(sentence) or [[]]:
                states = assertion.states(terms)
                yield Clause(terms, states, self._mentions(terms, states, main), gap, heading, number in asides)
                gap, heading = Gap.CLAUSE, ""

    def _mentions(self, terms: Sequence[Term], states: Sequence[State], main: str) -> list[Mention]:
        mentions = []
        for place, (name, kind, _) in enumerate(terms):
            if kind in ("word", "irrelevant", "mark", "number"):
                continue
            if name in self.terminology.sited:
                mentions += [Mention(n, states[place], place) for n in self._sites.resolve(terms, states, place, main)]
            else:
                mentions.append(Mention(name, states[place], place))
        return mentions
