"""An answer's words, by the name of its kind: a kind of case, "reports" or "notice"."""

from likecase.cases import Result
from likecase.kinds.registry import all_kinds
from likecase.wording import DECISION_SUPPORT, Wording


class _NoticeWording(Wording):
    """A notice may concern any kind of case, so it bears every kind's caution."""

    def __init__(self) -> None:
        cautions = (kind.wording.disclaimer.removeprefix(DECISION_SUPPORT) for kind in all_kinds())
        self.disclaimer = DECISION_SUPPORT + "".join(cautions)


class _ReportWording(_NoticeWording):
    """For the search by text, which lists cases of any kind and has no vote."""

    subject = "report"

    def verdict(self, result: Result) -> str:
        count = len(result.matches)
        return f"{count or 'No'} {'cases have similar reports' if count > 1 else 'case has a similar report'}"

    def has_answered(self, result: Result) -> bool:
        return bool(result.matches)


def wordings() -> dict[str, Wording]:
    """The wording of each kind of answer."""
    return {kind.name: kind.wording for kind in all_kinds()} | {"reports": _ReportWording(), "notice": _NoticeWording()}


def wording(kind: str, result: Result) -> Wording:
    """The wording of one result in an answer of this kind."""
    return wordings()[result.kind or kind]


def verdict(kind: str, result: Result) -> str:
    """The vote and the count that it rests on, or why there is none."""
    return wording(kind, result).verdict(result)


def details(kind: str, result: Result) -> list[str]:
    """The lines under the verdict, its record first."""
    words = wording(kind, result)
    return [*filter(None, [words.record(result)]), *words.details(result)]


def disclaimer(kind: str) -> str:
    """The caution that every answer of this kind bears."""
    return wordings()[kind].disclaimer
