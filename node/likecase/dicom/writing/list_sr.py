"""The list SR: the verdicts, then the similar cases, as text that any SR viewer shows."""

from highdicom.sr import ContentItem
from pydicom import Dataset
from pydicom.sr.coding import Code

from likecase.cases import Result
from likecase.dicom.writing.envelope import Envelope, container, private_code, text_item
from likecase.wording import Wording, caption, location

# OHIF shows text under any title but that of a measurement report.
_TITLE = Code("18748-4", "LN", "Diagnostic imaging report")


def write_list(envelope: Envelope) -> Dataset:
    answer = envelope.answer
    summaries, lists = [], []
    for number, result in enumerate(answer.results, 1):
        wording = envelope.wording(result)
        subject = wording.subject
        name = f"{subject} {number}" if len(answer.results) > 1 else f"this {subject}"
        key = f"{subject.upper()}{number if len(answer.results) > 1 else ''}"
        summaries.append(container(private_code(key, name.capitalize()), _summary(wording, result)))
        if result.matches:
            lists.append(container(private_code(f"LIKE{key}", f"Cases most like {name}"), _cases(result)))
    notes = [text_item(private_code("NOTE", "Note"), note) for note in answer.notes if note.strip()]
    # Below the lists, the caution would be off the screen.
    caution = text_item(private_code("CAUTION", "Caution"), envelope.disclaimer)
    maker = text_item(private_code("MADEBY", "Made by"), envelope.provenance)
    return envelope.document("list", container(_TITLE, [*summaries, *notes, caution, *lists, maker], root=True))


def _summary(wording: Wording, result: Result) -> list[ContentItem]:
    detail = private_code(wording.detail_name.upper(), wording.detail_name)
    content: list[ContentItem] = [text_item(private_code("VERDICT", "Verdict"), wording.verdict(result))]
    content += [text_item(detail, line) for line in wording.details(result)]
    if result.box:
        content.append(text_item(private_code("LOCATION", "Location"), location(result)))
    return content


def _cases(result: Result) -> list[ContentItem]:
    return [
        text_item(private_code(f"RANK{match.rank}", f"Rank {match.rank}"), caption(match)) for match in result.matches
    ]
