"""Applies what a report takes back later: by a pronoun in the next sentence, by "has resolved", or in an addendum."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from likecase.text.lexicon import Term
from likecase.text.parsing.assertion import State
from likecase.text.parsing.clauses import NEGATIONS, VERBS, item_around
from likecase.text.parsing.parser import Clause
from likecase.text.terminology import Terminology

_SIDES = {"left", "right"}
_QUALIFIERS = {"additional", "new", "suspicious", "large"}
_TAKEN_BACK = {"gone": State.GONE, "gone_around": State.GONE, "denied": State.DENIED, "denies_around": State.DENIED}
_SUBJECT_TERMS = 8
_PLAIN = ("finding", "diagnosis", "irrelevant", "mark")


def with_retractions(clauses: Sequence[Clause], terminology: Terminology) -> list[Clause]:
    """Returns the clauses, in which a mention that a later clause takes back has that clause's state."""
    places = [place for place, clause in enumerate(clauses) if clause.section == "body"]
    body, found = [clauses[place] for place in places], list(clauses)
    changes = [*_by_pronoun(body, terminology), *_by_name(body, terminology), *_contradicted(body), *_runners_up(body)]
    for number, index, state in changes:
        mentions = list(found[places[number]].mentions)
        mentions[index] = mentions[index]._replace(state=max(state, mentions[index].state))
        found[places[number]] = body[number]._replace(mentions=mentions)
    return found


def _correcting_addenda(clauses: Sequence[Clause]) -> set[int]:
    """Returns the numbers of the addenda that say that the report was wrong."""
    return {
        clause.addendum
        for clause in clauses
        if clause.addendum and any(term.name in ("error", "disregard") for term in clause.terms)
    }


def _by_pronoun(body: Sequence[Clause], terminology: Terminology) -> Iterator[tuple[int, int, State]]:
    """Finds "A nodule was seen in May. It has gone.", and "..., but has since resolved"."""
    for number, clause in enumerate(body):
        if not number or not any(clause.states[:_SUBJECT_TERMS]):
            continue
        if _answers_no(clause, body[number - 1]):
            yield from ((number - 1, index, State.DENIED) for index in range(len(body[number - 1].mentions)))
        if not clause.addendum and _SIDES.isdisjoint(term.name for term in clause.terms):  # "That nodule has gone."
            gone = {name for name, state, _ in clause.mentions if state == State.GONE and name in terminology.clinical}
            for index, mention in enumerate(body[number - 1].mentions if gone else ()):
                if mention.name in gone and not any(term.name == "new" for term in body[number - 1].terms):
                    yield number - 1, index, State.GONE
        verb = next((at for at, term in enumerate(clause.terms[:_SUBJECT_TERMS]) if term.cue in _TAKEN_BACK), None)
        if verb is None or clause.states[verb] < State.GONE or clause.heading:
            continue
        subject = clause.terms[:verb]
        is_bare = all(
            term.kind in ("irrelevant", "mark") and term.name not in ("chest", "parenchyma") for term in subject
        )
        refers = any(term.name in ("pronoun", "definite") or term.cue in ("ends", ";") for term in subject)
        has_own = any(term.clinical or term.kind == "anatomy" for term in clause.terms[verb : verb + 3])
        has_own |= any(term.name in ("mammography", "ultrasound") for term in clause.terms[verb:])
        if is_bare and not has_own and (refers or clause.terms[verb].cue.startswith("gone")):
            for index, mention in enumerate(body[number - 1].mentions):
                if mention.name in terminology.clinical:
                    yield number - 1, index, _TAKEN_BACK[clause.terms[verb].cue]


def _contradicted(body: Sequence[Clause]) -> Iterator[tuple[int, int, State]]:
    """Finds a diagnosis, or a finding with no place or size, that is flatly denied further on."""
    denied: set[str] = set()
    for number in reversed(range(len(body))):
        clause = body[number]
        for index, (name, state, place) in enumerate(clause.mentions if denied else ()):
            if name in denied and not state:
                item = clause.terms[slice(*item_around(clause.terms, place))]
                is_described = any(term.kind in ("anatomy", "number", "intensifier") for term in item)
                if not is_described or clause.terms[place].kind == "diagnosis":
                    yield number, index, State.DOUBTED
        is_flat = State.DENIED in clause.states and not clause.addendum
        if is_flat and all(_is_plain(term) for term in clause.terms):
            denied.update(name for name, state, _ in clause.mentions if state == State.DENIED)


def _is_plain(term: Term) -> bool:
    """Tells a word that does not narrow a denial."""
    return term.name != "elsewhere" and (term.kind in _PLAIN or term.name == "acute")


def _runners_up(body: Sequence[Clause]) -> Iterator[tuple[int, int, State]]:
    """Finds a second diagnosis that a sentence weighs against its likely one in words that no terminology has."""
    likely = None
    for number, clause in enumerate(body):
        for index, (_, state, place) in enumerate(clause.mentions):
            if state or clause.terms[place].kind != "diagnosis":
                continue
            item = clause.terms[slice(*item_around(clause.terms, place))]
            names = {term.name for term in item}
            if "probable" in names:
                likely = clause.span
            elif likely == clause.span and "compatible" not in names and any(term.kind == "word" for term in item):
                yield number, index, State.DOUBTED


def _answers_no(clause: Clause, label: Clause) -> bool:
    """Tells a "None." on the line below a finding's bare name."""
    if not 0 < len(clause.terms) <= 2 or clause.terms[0].cue not in NEGATIONS or clause.heading:
        return False
    is_label = not any(term.cue in (*VERBS, "particular") for term in label.terms)
    return is_label and all(term.kind in ("irrelevant", "mark") for term in clause.terms)


def _by_name(body: Sequence[Clause], terminology: Terminology) -> Iterator[tuple[int, int, State]]:
    """Finds the mentions that an addendum denies or doubts, and those of an earlier exam that have since gone."""
    if not body or not (body[-1].addendum or any(State.GONE in clause.states for clause in body)):
        return
    correcting = _correcting_addenda(body)
    # By name and side: the last addendum that takes a finding back, and how.
    taken: dict[str, dict[frozenset[str], tuple[int, State]]] = defaultdict(dict)
    disregarded = 0
    for number in reversed(range(len(body))):
        clause = body[number]
        names = {term.name for term in clause.terms}
        sides = frozenset(names & _SIDES)
        if clause.addendum and _withdraws_all(clause, names, clause.addendum in correcting):
            disregarded = max(disregarded, clause.addendum)
        for index, (name, state, place) in enumerate(clause.mentions):
            if name not in terminology.clinical:
                continue
            if clause.addendum < disregarded or ("disregard" in names and clause.addendum):
                yield number, index, State.GONE
            for broader in terminology.implied([name]):
                for their_sides, (addendum, later) in taken.get(broader, {}).items():
                    same_side = not sides or not their_sides or sides & their_sides or addendum in correcting
                    if same_side and (addendum > clause.addendum or (later == State.GONE and "prior" in names)):
                        yield number, index, later
            if clause.addendum and state == State.AFFIRMED and _is_revised(clause, place):
                yield number, index, (state := State.DOUBTED)
            is_qualified = any(term.name in _QUALIFIERS for term in clause.terms[max(place - 4, 0) : place + 2])
            takes_back = state == State.GONE or (clause.addendum and state in (State.DOUBTED, State.DENIED))
            if takes_back and not is_qualified:
                taken[name].setdefault(sides, (clause.addendum, state))


def _withdraws_all(clause: Clause, names: set[str], is_correction: bool) -> bool:
    """Tells an addendum's "wrong patient" or "the study is normal", which leave no finding certain."""
    if any(term.name == "disregard" and term.cue != "removes" for term in clause.terms):
        return True
    if any(term.clinical for term in clause.terms):
        return False
    is_negative = any(term.cue in ("normal", "denies_next") for term in clause.terms)
    return "disregard" in names or (is_negative and (is_correction or not names.isdisjoint(("examination", "changed"))))


def _is_revised(clause: Clause, place: int) -> bool:
    """Tells "the effusion was an error" and "the nodule is a vessel" from a finding that an addendum adds."""
    rest = clause.terms[place:]
    is_renamed = any(term.name == "compatible" for term in rest) or any(
        term.cue == "verb" and following.name == "article" for term, following in pairwise(rest)
    )
    is_known = any(term.name in ("definite", "prior") for term in clause.terms[max(place - 5, 0) : place])
    is_sampled = any(term.name in ("biopsy", "histology", "proven") for term in clause.terms)
    return (is_renamed and is_known and not is_sampled) or any(term.name == "error" for term in rest)
