"""The list SR: the verdicts, then the similar cases, as text that any SR viewer shows."""

from collections.abc import Iterator, Sequence

from pydicom import Dataset

from likecase.cases import Match, Result
from likecase.dicom.writing.content import container, text_item
from likecase.dicom.writing.envelope import Envelope, printable, private_code
from likecase.wording import Wording, caption, location, sentence, size

# OHIF shows text under any title but that of a measurement report. A PACS files the standard ones as reports.
_TITLE = private_code("SIMILARCASES", "Similar cases: decision support, not a report")
_NOT_A_REPORT = "Software compared these images or words with earlier cases. No radiologist wrote or checked this."


def write_list(envelope: Envelope) -> Dataset:
    """The list of an answer, with a section for each lesion."""
    answer = envelope.answer
    summaries, lists = [], []
    for number, views in enumerate(answer.lesions, 1):
        wording, name = envelope.wording(views[0]), envelope.name_of(number)
        key = f"{wording.subject.upper()}{number if len(answer.lesions) > 1 else ''}"
        summaries.append(container(private_code(key, sentence(name)), list(_summary(wording, views))))
        for place, row in enumerate(views[0].comparisons, 1):
            lists += _cases(f"NEAR{place}{key}", f"{row.title} cases most like {name}", row.matches)
        for place, view in enumerate(views):
            where = f", {view.where}" if len(views) > 1 else ""
            lists += _cases(f"LIKE{place or ''}{key}", f"Cases most like {name}{where}", view.matches)
    notes = [_line("NOTE", "Note", note) for note in answer.notes if note.strip()]
    # Below the lists, the caution would be off the screen.
    caution = _line("CAUTION", "Caution", envelope.disclaimer)
    maker = _line("MADEBY", "Made by", envelope.provenance)
    content = [_line("NOTAREPORT", "Not a report", _NOT_A_REPORT), *summaries, *notes, caution]
    return envelope.document("list", container(_TITLE, [*content, *lists, maker], related=""))


def _summary(wording: Wording, views: Sequence[Result]) -> Iterator[Dataset]:
    """Each view's verdict, record and place, and then once what holds for them all."""
    for view in views:
        said = [("Verdict", wording.verdict(view)), ("Record", wording.record(view))]
        place = [("Location", ", ".join(filter(None, [location(view), size(view.size_mm)])))] if view.box else []
        # With several views, the place must say which one a verdict is for.
        for name, words in place + said if len(views) > 1 else said + place:
            if words:
                yield _line(name.upper(), name, words)
    for line in dict.fromkeys(line for view in views for line in wording.details(view)):
        yield _line(wording.detail_name.upper(), wording.detail_name, line)


def _cases(key: str, title: str, matches: Sequence[Match]) -> list[Dataset]:
    """A section that lists some cases, or none if there are no cases."""
    items = [_line(f"RANK{match.rank}", f"Rank {match.rank}", caption(match)) for match in matches]
    return [container(private_code(key, title[:64]), items)] if items else []


def _line(key: str, name: str, words: str) -> Dataset:
    return text_item(private_code(key, name), printable(words))
