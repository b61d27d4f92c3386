"""The list SR: the verdicts, then the similar cases, as text that any SR viewer shows."""

from highdicom.sr import ContentItem
from pydicom import Dataset
from pydicom.sr.coding import Code

from likecase import phrasing
from likecase.cases import Result
from likecase.dicom.writing.envelope import Envelope, container, private_code, text_item

# OHIF shows text under any title but that of a measurement report.
_TITLE = Code("18748-4", "LN", "Diagnostic imaging report")
_SUBJECTS = {"regions": "region", "exams": "exam", "reports": "report", "notice": "request"}


def write_list(envelope: Envelope) -> Dataset:
    answer = envelope.answer
    subject = _SUBJECTS[answer.kind]
    summaries, lists = [], []
    for number, result in enumerate(answer.results, 1):
        name = f"{subject} {number}" if len(answer.results) > 1 else f"this {subject}"
        key = f"{subject.upper()}{number if len(answer.results) > 1 else ''}"
        summaries.append(container(private_code(key, name.capitalize()), _summary(answer.kind, result)))
        if result.matches:
            lists.append(container(private_code(f"LIKE{key}", f"Cases most like {name}"), _cases(result)))
    notes = [text_item(private_code("NOTE", "Note"), note) for note in answer.notes if note.strip()]
    # Below the lists, the caution would be off the screen.
    caution = text_item(private_code("CAUTION", "Caution"), envelope.disclaimer)
    maker = text_item(private_code("MADEBY", "Made by"), envelope.provenance)
    return envelope.document("list", container(_TITLE, [*summaries, *notes, caution, *lists, maker], root=True))


def _summary(kind: str, result: Result) -> list[ContentItem]:
    detail = private_code("PATHOLOGY", "Pathology") if kind == "regions" else private_code("FINDING", "Finding")
    content: list[ContentItem] = [text_item(private_code("VERDICT", "Verdict"), phrasing.verdict(kind, result))]
    content += [text_item(detail, line) for line in phrasing.details(kind, result)]
    if kind == "regions":
        content.append(text_item(private_code("LOCATION", "Location"), phrasing.location(result)))
    return content


def _cases(result: Result) -> list[ContentItem]:
    return [
        text_item(private_code(f"RANK{match.rank}", f"Rank {match.rank}"), phrasing.caption(match))
        for match in result.matches
    ]
