"""Turns cases and pixels into what a page shows of them."""

import base64
import io
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import PIL.Image

from likecase.cases import Match, Picture
from likecase.console.open_images import Display, Frame
from likecase.console.views import Card
from likecase.library.records import Neighbour, Record
from likecase.search.index import AnyIndex
from likecase.wording import features, headline, proof, size

CARDS_KEPT = 256
JPEG_PIXELS = 2800
"""The longer side of an open image's JPEG."""


def card_of(match: Match, *, has_pixels: bool = True) -> Card:
    """A match as a card. `has_pixels` tells a case without pixels from one whose picture is withheld."""
    return Card(
        reference=match.reference,
        headline=headline(match),
        features="; ".join(filter(None, [size(match.size_mm), features(match), proof(match)])),
        label=match.label,
        pathology=match.pathology,
        picture=data_url(match.picture),
        picture_mm=match.picture_mm,
        withheld=has_pixels and match.picture is None,
        rank=match.rank,
        score=round(match.score, 4),
    )


def stored_card(index: AnyIndex, record: Record[Any], material: bytes) -> Card:
    """A stored case as a card, outside any search."""
    match = index.match(Neighbour(record, 0, 0), index.picture(material) if material else None)
    return card_of(
        replace(match, picture_mm=index.picture_mm(material) if material else None), has_pixels=bool(material)
    )


@lru_cache(CARDS_KEPT)
def numbered_card(index: AnyIndex, number: int, withheld: bool | None) -> Card | None:
    """The card of one version of a case, unless that has gone. It is kept, since unpacking a CT exam is slow.

    `withheld` is all that can change about a version, and so is part of what the card is kept under.
    """
    with index.transaction() as cases:
        return stored_card(index, cases.record(number), cases.material(number)) if cases.holds(number) else None


def further_pictures(index: AnyIndex, record: Record[Any], material: bytes) -> list[str]:
    """Those of the slices kept of a case that may be shown, as data URLs."""
    pictures = index.further_pictures(material) if material else ()
    return list(filter(None, (data_url(index.shown(record, picture)) for picture in pictures)))


def data_url(pixels: Picture | None) -> str:
    """A picture as a JPEG data URL, or nothing. It travels inside the page, whose view is audited."""
    if pixels is None:
        return ""
    return "data:image/jpeg;base64," + base64.b64encode(_jpeg(PIL.Image.fromarray(pixels))).decode()


def jpeg_of(frame: Frame, display: Display) -> bytes:
    """A frame through its default window, with square pixels, and scaled down if it is large."""
    window, (across, down) = display.presets[0], display.spacing
    edges = window.level - display.offset + window.width * np.linspace(-0.5, 0.5, len(display.curve))
    greys = np.interp(np.arange(1 << 16), edges, display.curve).round().astype(np.uint8)
    size = display.width * across, display.height * down
    scale = min(JPEG_PIXELS, max(display.width, display.height)) / max(size)
    width, height = (max(round(side * scale), 1) for side in size)
    return _jpeg(PIL.Image.fromarray(greys[frame.pixels]).resize((width, height)))


def _jpeg(picture: PIL.Image.Image) -> bytes:
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=90)
    return jpeg.getvalue()
