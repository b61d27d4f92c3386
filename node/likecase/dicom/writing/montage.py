"""The montage: the query beside its neighbours, as a Secondary Capture that every viewer shows.

It is all grey, as diagnostic monitors are: the lighter the band over a case, the more its kind stresses it.
"""

from collections.abc import Mapping

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from likecase.cases import Answer, Match, Result
from likecase.dicom.attributes import assign
from likecase.dicom.writing.canvas import Canvas, Style, text_width, wrap
from likecase.dicom.writing.envelope import Envelope
from likecase.wording import Wording, location, percent

MOST_PANELS = 6

COLUMNS, ROWS = 8, 3
"""Room for the query and twenty cases, in the proportions of a screen."""
TILE, GAP, MARGIN, BAND = 208, 14, 36, 32
INNER = COLUMNS * TILE + (COLUMNS - 1) * GAP
WIDTH = INNER + 2 * MARGIN
GAUGE = 360
CLEARANCE = 90
"""Blank rows above and below, where viewers write their own text."""

VERDICT, LEAD, BODY = Style(42, 255, bold=True), Style(26, 235), Style(22, 205)
LABEL, SMALL, FAINT = Style(17, 235, bold=True), Style(16, 215), Style(16, 200)
BAND_GREYS = (40, 170, 250)
"""By a case's emphasis."""


def write_montage(envelope: Envelope) -> Dataset:
    image = hd.sc.SCImage(
        render(envelope.answer, envelope.wordings, f"{envelope.disclaimer} {envelope.provenance}."),
        photometric_interpretation="MONOCHROME2",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        study_instance_uid=envelope.identity.StudyInstanceUID,
        **envelope.arguments("montage"),
    )
    assign(
        image,
        ImageType=["DERIVED", "SECONDARY"],
        ImageComments=f"{envelope.disclaimer} {envelope.provenance}.",
        # highdicom demands an orientation, but a sheet of pictures has none, and no side.
        PatientOrientation="",
        Laterality="",
        # The attribute is about text that identifies the patient.
        BurnedInAnnotation="NO",
        WindowCenter=128,
        WindowWidth=256,
    )
    return envelope.seal(image)


def render(answer: Answer, wordings: Mapping[str, Wording], footer: str) -> NDArray[np.uint8]:
    """The whole sheet: a panel for each result, then the notes and the footer."""
    several = len(answer.results) > 1
    panels = [
        _panel(wordings[result.kind or answer.kind], result, number if several else 0)
        for number, result in enumerate(answer.results[:MOST_PANELS], 1)
    ]
    notes = list(answer.notes)
    if len(answer.results) > MOST_PANELS:
        notes.append(f"The first {MOST_PANELS} of {len(answer.results)} results are shown. The list holds them all.")
    return np.pad(np.vstack([*panels, _footer(notes, footer)]), ((CLEARANCE, CLEARANCE), (0, 0)))


def _panel(wording: Wording, result: Result, number: int) -> NDArray[np.uint8]:
    """The verdict over a grid, in which the query takes two rows of two columns."""
    heading = _heading(wording, result)
    matches = _shown(result.matches, 2 * (COLUMNS - 2) if number else ROWS * COLUMNS - 4)
    cells = [(row, column) for row in range(ROWS) for column in range(COLUMNS) if row > 1 or column > 1][: len(matches)]
    rows = max([2, *(row + 1 for row, _ in cells)])
    captions = wording.caption_lines if any(map(wording.subtitle, matches)) else 1
    cell = BAND + TILE + 8 + (captions + 1) * SMALL.line_height + GAP
    canvas = Canvas(WIDTH, rows * cell + GAP)
    _query(canvas, wording, result, number)
    for match, (row, column) in zip(matches, cells, strict=True):
        _match(canvas, wording, match, MARGIN + column * (TILE + GAP), row * cell)
    if not matches:
        canvas.text(MARGIN + 2 * (TILE + GAP) + GAP, BAND + TILE, "There is no similar case to show.", BODY)
    canvas.fill(MARGIN, rows * cell + GAP - 2, INNER, 2, 70)
    return np.vstack([heading, canvas.pixels])


def _shown(matches: tuple[Match, ...], room: int) -> list[Match]:
    """The best that fit, but with the best of each label, lest the pictures contradict the verdict."""
    firsts = {match.label: match for match in reversed(matches)}.values()
    return sorted(sorted(matches, key=lambda match: match not in firsts)[:room], key=lambda match: match.rank)


def _heading(wording: Wording, result: Result) -> NDArray[np.uint8]:
    title, _, grounds = wording.verdict(result).partition(": ")
    gauge, details = wording.gauge(result), wording.details(result)[:4]
    blocks = [
        (wrap(title, VERDICT, INNER - bool(gauge) * (GAUGE + GAP), 2), VERDICT),
        (wrap(grounds, LEAD, INNER, 3), LEAD),
    ]
    style = LEAD if wording.picture_context else BODY
    blocks += [(wrap(line, style, INNER, 1), style) for line in details]
    canvas, y = Canvas(WIDTH, 48 + sum(len(lines) * style.line_height for lines, style in blocks)), 26
    if gauge:
        _gauge(canvas, gauge.tally.vote, WIDTH - MARGIN - GAUGE, y + 8)
    for lines, style in blocks:
        canvas.lines(MARGIN, y, lines, style)
        y += len(lines) * style.line_height
    return canvas.pixels


def _gauge(canvas: Canvas, vote: float, x: int, y: int) -> None:
    canvas.fill(x, y, GAUGE, 18, 55)
    canvas.fill(x, y, round(GAUGE * vote), 18, 235)
    canvas.fill(x + GAUGE // 2 - 1, y - 5, 3, 28, 140)
    for share, words in ((0, "0%"), (0.5, "50%: as in the library"), (1, "100%")):
        canvas.text(x + round(share * (GAUGE - text_width(words, FAINT))), y + 26, words, FAINT)


def _query(canvas: Canvas, wording: Wording, result: Result, number: int) -> None:
    side = 2 * TILE + GAP
    subject = wording.subject
    canvas.fill(MARGIN, 0, side, BAND, 85)
    canvas.text(MARGIN + 8, 5, f"{subject} {number}".capitalize() if number else f"This {subject}", LABEL)
    _picture(canvas, MARGIN, BAND, side, result.picture)
    if not wording.picture_context:
        return
    canvas.lines(MARGIN, BAND + side + 10, wrap(location(result), BODY, side, 2), BODY)
    # Only the box's corners are marked, to leave the margins of a lesion in view.
    near = int(side * (1 - 1 / wording.picture_context) / 2)
    arm, far = 22, side - near
    for x in (near, far) if result.picture is not None else ():
        for y in (near, far):
            canvas.fill(MARGIN + x - (x == far) * (arm - 2), BAND + y, arm, 2, 255)
            canvas.fill(MARGIN + x, BAND + y - (y == far) * (arm - 2), 2, arm, 255)


def _match(canvas: Canvas, wording: Wording, match: Match, x: int, y: int) -> None:
    emphasis = wording.emphasis(match)
    ink = LABEL._replace(grey=0) if emphasis else LABEL
    canvas.fill(x, y, TILE, BAND, BAND_GREYS[emphasis])
    title, terms = wording.title(match), wording.subtitle(match)
    while ink.size > 12 and text_width(title, ink) > TILE - 12:
        ink = ink._replace(size=ink.size - 1)
    canvas.text(x + 7, y + (BAND - ink.line_height) // 2 + 1, title, ink)
    _picture(canvas, x, y + BAND, TILE, match.picture)
    y += BAND + TILE + 6
    similarity = percent(match.score)
    canvas.text(x, y, similarity, LABEL)
    for reference in wrap(match.reference, FAINT, TILE - text_width(f"{similarity} ", LABEL), 1):
        canvas.text(x + TILE - text_width(reference, FAINT), y + 2, reference, FAINT)
    canvas.lines(x, y + LABEL.line_height, wrap(terms, SMALL, TILE, wording.caption_lines), SMALL)


def _picture(canvas: Canvas, x: int, y: int, side: int, picture: NDArray[np.uint8] | None) -> None:
    if picture is not None:
        canvas.picture(x, y, side, picture)
        return
    canvas.fill(x, y, side, side, 18)
    canvas.text(x + (side - text_width("No picture", FAINT)) // 2, y + side // 2 - 10, "No picture", FAINT)


def _footer(notes: list[str], footer: str) -> NDArray[np.uint8]:
    lines = [line for note in notes for line in wrap(note, BODY, INNER, 3)]
    small = ["Cases are ranked by similarity, given in percent beside each case's reference."]
    small += wrap(footer, SMALL, INNER, 2)
    height = len(lines) * BODY.line_height
    canvas = Canvas(WIDTH, (height + len(small) * SMALL.line_height + 44) // 2 * 2)
    canvas.lines(MARGIN, 14, lines, BODY)
    canvas.lines(MARGIN, 20 + height, small, SMALL)
    return canvas.pixels
