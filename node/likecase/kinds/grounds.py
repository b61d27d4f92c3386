"""The evidence behind a case, in words for staff. It identifies the patient, so it never enters an answer."""

from likecase.cases import Case, Certainty, Ground

_CERTAINTIES: dict[Certainty, str] = {
    "biopsy": "proved at biopsy",
    "without biopsy": "benign without biopsy",
    "opinion": "a reader's opinion",
    "": "not known to be from a biopsy",
}
_SOURCES = {"drawing": "a drawing", "report": "a report", "table": "an imported table", "staff": "staff"}


def grounds_of(case: Case) -> list[Ground]:
    """A case's grounds, and for an imported one, its table as the ground of whatever has no other."""
    if case.study_uid:
        return list(case.grounds)
    facts = {ground.fact for ground in case.grounds}
    stated = (
        Ground(fact="label", source="table"),
        Ground(fact="report", source="table"),
        Ground(fact="pathology", source="table", certainty=getattr(case, "certainty", "")),
    )
    return [*(one for one in stated if getattr(case, one.fact, "") and one.fact not in facts), *case.grounds]


def describe(ground: Ground) -> str:
    """Where a ground comes from and how sure it is, such as "From a report: proved at biopsy"."""
    return f"From {_SOURCES[ground.source]}: {_CERTAINTIES[ground.certainty]}"
