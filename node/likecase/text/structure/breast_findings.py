"""Names the findings of a breast report: what is a mass in the breast, what is part of one, what lies elsewhere."""

from collections.abc import Sequence

from likecase.text.locations import names_two_places, site_in, sites_agree, size_in
from likecase.text.parsing.assertion import State
from likecase.text.parsing.clauses import item_around
from likecase.text.parsing.parser import Mention
from likecase.text.parsing.statements import MODALITIES, Statement
from likecase.text.structure.observations import Observation

BREAST_MASS = "breast mass"
BENIGN_CALCIFICATIONS = "benign calcifications"
NODES = ("lymph node", "lymphadenopathy")
_LUMPS = ("mass", "nodule")
_CALCIFICATIONS = ("calcification", "microcalcifications", "pleomorphic calcifications")
_IN_BREAST = (
    "upper outer quadrant", "upper inner quadrant", "lower outer quadrant", "lower inner quadrant", "axillary tail",
    "retroareolar", "clock",
)  # fmt: skip
_LEAD = {"definite", "article", "observed", "mm", "cm", "x"}
_EXPLAINS = {"compatible", "probable", "benign", "?"}
_JOINED = {"compatible", "probable", "associated", "?"}
_WORRYING = {"grouped", "suspicious", "new", "pleomorphic calcifications", "incomplete", "enlarged"}
_HARMLESS = {"benign", "benign pattern", "diffuse", "artery", "skin"}


def name_in_breast(one: Observation) -> None:
    """Names a finding of a breast report, which is in the breast unless it is said to be elsewhere."""
    statement, word = one.statement, one.statement.names[one.place]
    one.organ = "other" if one.name == "axillary mass" else "breast"
    if word in _LUMPS and one.name not in ("axillary mass", "skin lesion"):
        one.name = BREAST_MASS if one.name in (BREAST_MASS, *_LUMPS) else "lesion"
    elif word in _CALCIFICATIONS:
        names = set(statement.names[slice(*statement.clause_at(one.place))])
        one.name = BENIGN_CALCIFICATIONS if names & _HARMLESS and not names & _WORRYING else "calcification"
    if one.name in NODES:
        one.organ = "breast" if _is_intramammary(statement, one.place) else "other"
    elif one.organ == "breast" and _is_in_axilla(statement, one.place):
        one.organ, one.name = "other", "axillary mass" if one.name == BREAST_MASS else one.name


def describe_mass(one: Observation, start: int, end: int) -> None:
    """Notes what a stretch of its sentence says of a mass: that there are two, that it is likely, or only felt."""
    statement = one.statement
    one.several |= one.sides == "LR" or names_two_places(statement, start, end) or one.follows("largest")
    is_numbered = statement.names[one.place + 1 : one.place + 2] in (["2"], ["b"])  # "Mass 2", "mass B"
    one.several |= is_numbered and statement.near(one.place + 2, 0, 0).isdisjoint(("mm", "cm", "x", "clock"))
    one.several |= bool(statement.places("multifocal", up_to=State.DOUBTED))
    one.referred_to = _is_referred_to(statement, one.place)
    if one.sides == "LR" and statement.has("recommended") and one.size_mm is None:  # "ultrasound of both masses"
        one.several, one.referred_to = False, True
    looks = statement.near(one.place, 3, 0) & {"benign", "malignancy", "suspicious", "solid"}
    if one.follows("probable", within=2) and not looks:
        one.state = max(one.state, State.DOUBTED)
    for link in statement.places("compatible"):  # "The nodule corresponds to the nipple."
        if one.place < link < end and statement.near(link, 0, 3) & {"nipple", "skin", "artery", "chest wall"}:
            one.state = max(one.state, State.DOUBTED)
    palpable = any(start <= at < end for at in statement.places("palpable", up_to=State.AFFIRMED))
    if palpable and not one.descriptors and not statement.has("composition", "compatible"):
        one.seen_by = frozenset(["palpation"])


def _is_referred_to(statement: Statement, place: int) -> bool:
    """Tells a mass that is only spoken of, as in "spot views of the mass", from one that is said to be seen."""
    if statement.places("stable", "persistent", "enlarged", "new", up_to=State.AFFIRMED):
        return False
    if any(at < place for at, _ in statement.years()):
        return True
    terms = statement.terms
    lead = place
    while lead and (
        terms[lead - 1].kind in ("number", "anatomy", "intensifier", "other") or terms[lead - 1].name in _LEAD
    ):
        lead -= 1
        if terms[lead].name == "prior":
            return True
    if (
        lead < 2
        or terms[lead - 1].name != "preposition"
        or not {"definite", "article"} & set(statement.names[lead:place])
    ):
        return False
    governor = terms[lead - 2]
    return governor.name not in ("observed", "compatible", "probable", "associated") and governor.cue != "verb"


def sum_up_calcifications(found: Sequence[Observation]) -> None:
    """Takes a bare "calcifications in both breasts" for the benign ones that were described before it."""
    benign_in: set[str | None] = set()
    for one in found:
        if one.name == BENIGN_CALCIFICATIONS:
            benign_in |= {one.sides, *(one.sides or "")}
        elif one.name == "calcification" and not one.site and not one.statement.has(*_WORRYING):
            is_summary = one.sides in benign_in or (one.sides == "LR" and bool(benign_in))
            one.name = BENIGN_CALCIFICATIONS if is_summary and one.part != found[0].part else one.name


def unnamed_other(statement: Statement, heads: Sequence[Mention]) -> Mention | None:
    """Finds the mass that is only implied by "and another at 6 o'clock"."""
    for place in statement.places("additional", up_to=State.DOUBTED):
        start, end = item_around(statement.terms, place)
        start = max(start, place - 3)
        rest = statement.terms[place + 1 : end]
        has_noun = any(place - 2 <= head.place < end for head in heads) or any(t.name == "axilla" for t in rest)
        is_exam = any(term.name in ("examination", "biopsy", *MODALITIES) for term in rest[:3])
        is_located = site_in(statement, place, len(statement.terms), "") or size_in(
            statement, start, len(statement.terms)
        )
        if is_located and not has_noun and not is_exam:
            return Mention(BREAST_MASS, statement.states[place], place)
    return None


def _is_intramammary(statement: Statement, place: int) -> bool:
    if "axilla" in statement.near(place, 2, 2) and "intramammary" not in statement.near(place, 3, 3):
        return False
    return statement.has("intramammary") or (
        not statement.has("axilla") and statement.has("breast", *_LUMPS, *_IN_BREAST)
    )


def _is_in_axilla(statement: Statement, place: int) -> bool:
    """Tells whether a clause puts a finding in the axilla, or likens it to the nodes there."""
    start, end = statement.clause_at(place)
    names = statement.names
    if statement.has(*_IN_BREAST):
        return False
    for axilla in statement.places("axilla", up_to=State.DOUBTED):
        low, high = sorted((axilla, place))
        nodes = [at for at in statement.places(*NODES) if low <= at <= high + 2]
        if nodes and nodes[0] > place and not _EXPLAINS.isdisjoint(names[place : nodes[0]]):
            return True
        if not nodes and (start <= axilla < end or axilla < place) and not _parts_from(statement, low, high):
            return True
    return False


def _parts_from(statement: Statement, start: int, end: int) -> bool:
    """Tells whether another finding or statement stands between two places."""
    return any(term.clinical or term.cue in ("with", ";") for term in statement.terms[start + 1 : end])


def attach(found: Sequence[Observation], not_masses: set[str]) -> None:
    """Marks what belongs to a mass, and renames a mass that is said to be something else, such as a lymph node."""
    masses = [one for one in found if one.name == BREAST_MASS and one.state < State.DENIED]
    for one in found:
        if one.name == BREAST_MASS or one.state == State.DENIED or one.organ != "breast":
            continue
        statement = one.statement
        mass = min(masses, key=lambda mass: abs(mass.place - one.place), default=None)
        is_sampled = statement.has("biopsy", "histology", "proven")
        is_result = is_sampled and any(term.kind == "diagnosis" for term in statement.terms[: one.place + 1])
        if mass is None or is_result:
            one.attached = is_result or "associated" in statement.near(one.place, 4, 2)
            continue
        low, high = sorted((mass.place, one.place))
        between = statement.terms[low + 1 : high]
        names = {term.name for term in between} | statement.near(one.place, 0, 1)
        if one.name in not_masses:
            if one.place > mass.place and names & _EXPLAINS:
                mass.name = one.name
            continue
        is_joined = bool(names & _JOINED) or any(term.cue in ("with", "verb") for term in between)
        is_adjective = not any(term.cue in ("and", "or") or term.name == "preposition" for term in between)
        is_apart = "adjacent" in names or one.follows("additional") or one.sides not in (mass.sides, "")
        own, its = (site_in(statement, *item_around(statement.terms, at), "") for at in (one.place, mass.place))
        one.attached = (is_joined or (is_adjective and len(between) < 2)) and not is_apart and sites_agree(own, its)
