"""Finds each mention of a finding in a report, and reads its side, site and size, and how it was seen."""

from collections.abc import Iterator, Sequence

from likecase.text.locations import site_in, size_in
from likecase.text.parsing.assertion import State
from likecase.text.parsing.clauses import JOINS, item_around
from likecase.text.parsing.parser import Mention
from likecase.text.parsing.statements import Statement
from likecase.text.records import Organ, Subject
from likecase.text.structure import breast_findings
from likecase.text.structure.breast_findings import BENIGN_CALCIFICATIONS, BREAST_MASS, NODES
from likecase.text.structure.context import Context, seen_by
from likecase.text.structure.observations import Observation
from likecase.text.structure.sides import sides_at
from likecase.text.terminology import Terminology

_LUNG_LUMPS = ("lung nodule", "lung mass")
_OF_A_NODULE = {"ground-glass opacity", "calcified nodule", "cavitation"}
"""Findings of their own, unless they stand beside a lung nodule and describe it."""
_BESIDE = 3


class Observer:
    """Finds the observations in sentences, by one terminology."""

    def __init__(self, terminology: Terminology) -> None:
        lists = terminology.lists
        self._not_masses = lists["not_masses"]
        self._descriptors = {n for n in lists["shapes"] | lists["margins"] if n not in terminology.clinical}
        self._descriptors |= {"spiculated", "solid", "part-solid", "subsolid"}
        self._heads = terminology.clinical - self._descriptors
        sited = [(name, site) for results in terminology.sited.values() for site, name in results.items()]
        self._organs: dict[str, Organ] = dict.fromkeys([*(n for n, _ in sited), *lists["incidental"], *NODES], "other")
        self._organs |= {name: "breast" for name, _ in sited if name.startswith("breast")}
        self._organs |= {name: "lung" for name, site in sited if site == "lung"}

    def observations(
        self, text: Sequence[Statement], contexts: Sequence[Context], subject: Subject
    ) -> list[Observation]:
        """Returns the observations of a report's body, in order."""
        found: list[Observation] = []
        for statement, context in zip(text, contexts, strict=True):
            if statement.section == "body":
                found += self._in_statement(statement, context, subject)
        if subject.organ == "breast":
            breast_findings.sum_up_calcifications(found)
        return found

    def _in_statement(self, statement: Statement, context: Context, subject: Subject) -> list[Observation]:
        is_breast = subject.organ == "breast"
        heads = [
            mention
            for mention in statement.mentions
            if (mention.name in self._heads or (is_breast and mention.name == "lesion"))
            and mention.state != State.GENERAL
        ]
        if is_breast and (other := breast_findings.unnamed_other(statement, heads)):
            heads = sorted([*heads, other], key=lambda mention: mention.place)
        if not heads:
            return []
        places = sorted({head.place for head in heads})
        sides = dict(zip(places, sides_at(statement, places, context.last_side), strict=True))
        found = [
            Observation(
                name,
                self._organs.get(name, subject.organ),
                state,
                context.label if sides[place] == "" else sides[place],
                statement,
                place,
                context.part,
                seen_by=seen_by(statement, place, context),
            )
            for name, state, place in heads
        ]
        if is_breast:
            for one in found:
                breast_findings.name_in_breast(one)
            breast_findings.attach(found, self._not_masses)
        else:
            for one in found:
                one.attached = one.name in _OF_A_NODULE and any(_describes(one, other) for other in found)
        if any(one.state != State.DENIED for one in found):
            for one, start, end in _stretches(found):
                if one.state != State.DENIED:
                    self._describe(one, start, end)
                    one.descriptors += [o.name for o in found if o.attached and not o.state and _describes(o, one)]
        return found

    def _describe(self, one: Observation, start: int, end: int) -> None:
        statement = one.statement
        one.site = site_in(statement, start, end, one.sides or "")
        one.size_mm = size_in(statement, start, end)
        one.descriptors = [m.name for m in statement.mentions if self._is_descriptor(m) and start <= m.place < end]
        # The label of "Masses: oval, 14 mm" is plural whatever follows.
        is_label = statement.names[one.place + 1 : one.place + 2] == [":"]
        is_single = is_label and len(statement.places("mm", "cm")) == 1
        is_counted = one.follows("multiple", within=4) or (is_label and "multiple" in statement.near(one.place, 0, 2))
        one.several = is_counted or (statement.terms[one.place].cue == "plural" and not is_single)
        if one.name == BREAST_MASS:
            breast_findings.describe_mass(one, start, end)

    def _is_descriptor(self, mention: Mention) -> bool:
        return mention.name in self._descriptors and mention.state == State.AFFIRMED


def _describes(one: Observation, nodule: Observation) -> bool:
    """Tells "a ground-glass nodule" from "ground glass and a nodule"."""
    if nodule.name not in _LUNG_LUMPS or abs(nodule.place - one.place) > _BESIDE:
        return False
    low, high = sorted((one.place, nodule.place))
    return not any(term.cue in ("and", "or") for term in one.statement.terms[low:high])


def _stretches(found: Sequence[Observation]) -> Iterator[tuple[Observation, int, int]]:
    """Yields each observation with the stretch of its sentence that describes it."""
    terms = found[0].statement.terms
    heads = sorted({o.place for o in found if not o.attached and o.name not in ("malignancy", BENIGN_CALCIFICATIONS)})
    start = 0
    stretches = {}
    for place, following in zip(heads, [*heads[1:], None], strict=False):
        end = len(terms)
        if following:
            joins = [at for at in range(place + 1, following) if terms[at].cue in (*JOINS, "with", ";", "ends")]
            strong = [at for at in joins if terms[at].cue != ","]
            linked = [at for at in range(place + 1, following) if terms[at].name == "compatible"]
            end = (strong or joins or linked or [following])[-1]
        stretches[place], start = (start, end), end
    for one in found:
        yield one, *(stretches.get(one.place) or item_around(terms, one.place))
