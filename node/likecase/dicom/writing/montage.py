"""The montage: one lesion or exam beside its neighbours, as a Secondary Capture that every viewer shows.

It is all grey, as diagnostic monitors are: the lighter the band over a case, the more its kind stresses it. Its two
rows of five cases and the size of its letters are chosen to be read in a quarter of a screen.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset
from pydicom.uid import SecondaryCaptureImageStorage

from likecase.cases import Match, Picture, Result, Tally
from likecase.dicom.attributes import assign
from likecase.dicom.writing.canvas import Canvas, Style, text_width, wrap
from likecase.dicom.writing.envelope import Envelope
from likecase.wording import Wording, location, percent, sentence, size

COLUMNS, ROWS = 5, 2
TILE, CELL, GAP, MARGIN, BAND = 216, 264, 12, 24, 32
"""Lengths on the sheet, which is drawn larger as a whole for a kind whose pictures are larger than TILE."""
INNER = (COLUMNS + 1) * (CELL + GAP) - GAP
WIDTH = INNER + 2 * MARGIN
GAUGE = 300
PAGE_LINES = 120
CLEARANCE = 48
"""Blank rows above and below, where viewers write their own text."""
BAND_GREYS = (40, 170, 250)
"""By a case's emphasis."""

TITLE, LEAD = Style(38, 255, bold=True), Style(23, 235)
LABEL, SMALL, FOOTNOTE = Style(21, 235, bold=True), Style(20, 215), Style(18, 200)


def write_montage(envelope: Envelope, number: int, views: Sequence[Result]) -> Dataset:
    """The montage of the answer's lesion with this number."""
    count = len(envelope.answer.lesions)
    name, notes = envelope.name_of(number) + f" of {count}" * (count > 1), [*envelope.answer.notes, _footer(envelope)]
    return _capture(envelope, "montage", number, render(envelope.wording(views[0]), name, views, notes))


def write_page(envelope: Envelope, lines: Sequence[str]) -> Dataset:
    """The list's lines as a picture, for a peer that has chosen none of the objects that this answer has."""
    wrapped = [part for line in lines for part in wrap(line, LEAD, INNER, 6)]
    wrapped[PAGE_LINES:] = ["…"] * (len(wrapped) > PAGE_LINES)
    canvas = Canvas(WIDTH, 2 * (CLEARANCE + (len(wrapped) * LEAD.line_height + 1) // 2))
    canvas.lines(MARGIN, CLEARANCE, wrapped, LEAD)
    return _capture(envelope, "page", 1, canvas.pixels)


def _footer(envelope: Envelope) -> str:
    return f"{envelope.disclaimer} {envelope.provenance}."


def _capture(envelope: Envelope, role: str, number: int, sheet: Picture) -> Dataset:
    image = envelope.new_object(role, SecondaryCaptureImageStorage, "OT", number)
    image.set_pixel_data(sheet, "MONOCHROME2", 8, generate_instance_uid=False)
    return assign(
        image,
        ContentDate=image.SeriesDate,
        ContentTime=image.SeriesTime,
        ConversionType="DI",
        DateOfSecondaryCapture=image.SeriesDate,
        TimeOfSecondaryCapture=image.SeriesTime,
        ImageType=["DERIVED", "SECONDARY"],
        ImageComments=_footer(envelope),
        # A sheet of pictures has no orientation, and no side.
        PatientOrientation="",
        Laterality="",
        # The attribute is about text that identifies the patient.
        BurnedInAnnotation="NO",
        WindowCenter=128,
        WindowWidth=256,
    )


def render(wording: Wording, name: str, views: Sequence[Result], notes: Sequence[str]) -> Picture:
    """The sheet of the lesion called `name`: its votes, its views beside two rows of cases, and the notes."""
    sheet = _Sheet(wording, (wording.picture_side or TILE) / TILE, _field_mm(views))
    comparisons = views[0].comparisons
    rows = [row.matches[:COLUMNS] for row in comparisons] if comparisons else _most_similar(views)
    parts = [sheet.heading(name, views)]
    for place in range(max(len(rows), len(views))):
        view, matches = views[place] if place < len(views) else None, rows[place] if place < len(rows) else ()
        parts.append(sheet.row(sentence(name), view, matches, comparisons[place].title if comparisons[place:] else ""))
    whole = np.vstack([*parts, sheet.footer(notes)])
    clearance = round(CLEARANCE * sheet.zoom)
    return np.pad(whole, ((clearance, clearance + len(whole) % 2), (0, 0)))


def _most_similar(views: Sequence[Result]) -> list[Sequence[Match]]:
    """A row for each of several views, or else both rows for the one."""
    if len(views) > 1:
        return [_fitting(view.matches, COLUMNS) for view in views]
    matches = _fitting(views[0].matches, ROWS * COLUMNS)
    return [matches[start : start + COLUMNS] for start in range(0, len(matches), COLUMNS)]


def _fitting(matches: Sequence[Match], room: int) -> list[Match]:
    """The best that fit, but with the best of each label, lest the pictures contradict the verdict."""
    firsts = {match.label: match for match in reversed(matches)}.values()
    return sorted(sorted(matches, key=lambda match: match not in firsts)[:room], key=lambda match: match.rank)


def _field_mm(views: Sequence[Result]) -> float | None:
    """How many millimetres every tile spans, if the cases are compared at one scale.

    It is the query's own picture, widened to hold the largest case whole, but never to more than twice.
    """
    own = max(view.picture_mm or 0 for view in views)
    sizes = [match.size_mm or 0 for row in views[0].comparisons for match in row.matches[:COLUMNS]]
    return min(max(own, 1.15 * max(sizes)), 2 * own) if own and sizes else None


@dataclass(frozen=True)
class _Sheet:
    """Draws the strips of one montage."""

    wording: Wording
    zoom: float
    field_mm: float | None

    def heading(self, name: str, views: Sequence[Result]) -> Picture:
        (verdict, *further), tally = self.wording.summary(views)
        title, _, grounds = verdict.partition(": ")
        lines = [line for text in (sentence(grounds), *further) for line in wrap(text, LEAD, INNER, 2)]
        canvas = Canvas(WIDTH, 76 + len(lines) * LEAD.line_height, self.zoom)
        canvas.lines(MARGIN, 4, wrap(f"{sentence(name)}: {title}", TITLE, INNER - GAUGE - GAP, 1), TITLE)
        canvas.lines(MARGIN, 64, lines, LEAD)
        if tally:
            _gauge(canvas, tally, WIDTH - MARGIN - GAUGE, 8)
        return canvas.pixels

    def row(self, name: str, view: Result | None, matches: Sequence[Match], title: str) -> Picture:
        """One of the asker's views, and cases under their ranks or under a comparison's `title`."""
        captions = [self._caption(match, compared=bool(title)) for match in matches]
        own = (
            wrap(", ".join(filter(None, [location(view), size(view.size_mm)])), SMALL, CELL, 3)
            if view and view.box
            else []
        )
        height = BAND + TILE + max([len(own), *map(len, captions)]) * SMALL.line_height + GAP + 4
        canvas = Canvas(WIDTH, height, self.zoom)
        if view:
            self._tile(canvas, MARGIN, name, 85, view.picture, view.picture_mm, own)
            self._mark_box(canvas, view)
        for column, (match, caption) in enumerate(zip(matches, captions, strict=True), 1):
            band = f"{title}, {percent(match.score)} alike" if title else self.wording.title(match)
            grey = BAND_GREYS[self.wording.emphasis(match)]
            self._tile(canvas, MARGIN + column * (CELL + GAP), band, grey, match.picture, match.picture_mm, caption)
        if not matches:
            canvas.text(MARGIN + CELL + GAP, TILE // 2, f"There is no {title.lower() or 'similar'} case to show.", LEAD)
        return canvas.pixels

    def footer(self, notes: Sequence[str]) -> Picture:
        """The notes. The last one, which every answer bears, is in smaller letters."""
        scale = f"Pictures with a size are at one scale, {self.field_mm:.0f} mm to a tile." if self.field_mm else ""
        lines, last = wrap(" ".join(notes[:-1]), SMALL, INNER, 12), wrap(f"{scale} {notes[-1]}", FOOTNOTE, INNER, 3)
        below = 8 + len(lines) * SMALL.line_height
        canvas = Canvas(WIDTH, below + len(last) * FOOTNOTE.line_height, self.zoom)
        canvas.fill(MARGIN, 0, INNER, 2, 70)
        canvas.lines(MARGIN, 8, lines, SMALL)
        canvas.lines(MARGIN, below, last, FOOTNOTE)
        return canvas.pixels

    def _caption(self, match: Match, *, compared: bool) -> list[str]:
        words = self.wording.compared(match) if compared else self.wording.subtitle(match)
        last = match.reference if compared else f"{percent(match.score)}  {match.reference}"
        words = ", ".join(filter(None, [words, match.credit and "public"]))
        return [*wrap(words, SMALL, CELL, self.wording.caption_lines + compared), *wrap(last, SMALL, CELL, 1)]

    def _tile(
        self, canvas: Canvas, x: int, title: str, grey: int, picture: Picture | None, mm: float | None, lines: list[str]
    ) -> None:
        """A band with a title, a picture that is `mm` wide, and lines under it."""
        ink = LABEL._replace(grey=0) if grey > 128 else LABEL
        while ink.size > 16 and text_width(title, ink) > CELL - 12:
            ink = ink._replace(size=ink.size - 1)
        canvas.fill(x, 0, CELL, BAND, grey)
        canvas.lines(x + 6, (BAND - ink.line_height) // 2 + 1, wrap(title, ink, CELL - 12, 1), ink)
        left = x + (CELL - TILE) // 2
        if picture is None:
            canvas.fill(left, BAND, TILE, TILE, 18)
            canvas.text(x + (CELL - text_width("No picture", SMALL)) // 2, BAND + TILE // 2 - 12, "No picture", SMALL)
        else:
            canvas.picture(left, BAND, TILE, picture, self._magnification(mm))
        canvas.lines(x, BAND + TILE + 4, lines, SMALL)

    def _magnification(self, mm: float | None) -> float:
        return mm / self.field_mm if mm and self.field_mm else 1

    def _mark_box(self, canvas: Canvas, view: Result) -> None:
        """Mark the drawn box by its corners alone, which leaves the margins of a lesion in view."""
        if view.picture is None or not self.wording.picture_context:
            return
        half = round(TILE * self._magnification(view.picture_mm) / self.wording.picture_context / 2)
        arm = max(half // 4, 3)
        for across in (-1, 1):
            for down in (-1, 1):
                x, y = MARGIN + CELL // 2 + across * half, BAND + TILE // 2 + down * half
                canvas.fill(x - (across > 0) * (arm - 2), y, arm, 2, 255)
                canvas.fill(x, y - (down > 0) * (arm - 2), 2, arm, 255)


def _gauge(canvas: Canvas, tally: Tally, x: int, y: int) -> None:
    canvas.fill(x, y, GAUGE, 16, 55)
    canvas.fill(x, y, round(GAUGE * tally.vote), 16, 235)
    canvas.fill(x + GAUGE // 2 - 1, y - 4, 3, 24, 140)
    for share, words in ((0, "0%"), (0.5, "as the library"), (1, "100%")):
        canvas.text(x + round(share * (GAUGE - text_width(words, SMALL))), y + 22, words, SMALL)
