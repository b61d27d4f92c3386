"""Finds the body and the lungs on one axial slice, from its grey levels alone."""

from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]
Mask = NDArray[np.bool_]

WINDOW = (-1350, 150)
"""The lung window in Hounsfield units: level -600, width 1500."""
SIDE = 192
"""Masks are found on a copy of the slice with this longer side."""


@dataclass(frozen=True, eq=False)
class Lungs:
    """One slice's masks, all of one shape."""

    body: Mask
    aerated: Mask
    whole: Mask
    """The aerated lung with its vessels and dense disease."""

    @property
    def share(self) -> float:
        """How much of the body's section is aerated lung."""
        return float(np.count_nonzero(self.aerated) / max(int(np.count_nonzero(self.body)), 1))


def windowed(pixels: NDArray) -> Grey:
    """Hounsfield units as a teaching file shows them. Grey levels pass unchanged."""
    if pixels.dtype == np.uint8:
        return np.ascontiguousarray(pixels)
    low, high = WINDOW
    # Padding lies below -1024 and would pass for a third kind of matter.
    return cv2.convertScaleAbs(np.clip(pixels, -1024, high) - low, alpha=255 / (high - low))


def resized(image: NDArray, width: int, height: int) -> NDArray:
    if image.dtype == bool:
        return resized(image.astype(np.uint8) * 255, width, height) > 127
    return cv2.resize(
        image, (width, height), interpolation=cv2.INTER_AREA if width < image.shape[1] else cv2.INTER_LINEAR
    )


@cache
def disc(radius: int) -> NDArray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def morph(mask: Mask, operation: int, radius: int) -> Mask:
    # Without a margin, closing would stick to the image's border.
    padded = cv2.copyMakeBorder(mask.astype(np.uint8), radius, radius, radius, radius, cv2.BORDER_REPLICATE)
    return cv2.morphologyEx(padded, operation, disc(radius))[radius:-radius, radius:-radius] > 0


def hull(mask: Mask) -> Mask:
    filled = np.zeros(mask.shape, np.uint8)
    if outlines := _outlines(mask):
        cv2.fillConvexPoly(filled, cv2.convexHull(np.vstack(outlines)), 1)
    return filled > 0


def bounds(mask: Mask) -> tuple[int, int, int, int]:
    """Left, top, width and height."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return left, top, width, height


def pieces(mask: Mask, least: float = 1, most: int = 12) -> list[Mask]:
    """The largest connected pieces of at least `least` pixels, largest first."""
    labels, areas = components(mask, 4)
    largest = np.argsort(-areas, kind="stable")[:most].tolist()
    return [labels == index + 1 for index in largest if areas[index] >= least]


def components(mask: Mask, connectivity: int) -> tuple[NDArray, NDArray]:
    """The number of each pixel's connected piece, from 1, and the pieces' areas. OpenCV's statistics are far slower."""
    count, labels = cv2.connectedComponents(mask.astype(np.uint8), connectivity=connectivity, ltype=cv2.CV_16U)
    return labels, cv2.calcHist([labels], [0], None, [count], [0, count]).ravel()[1:].astype(np.int32)


def find_lungs(grey: Grey) -> Lungs | None:
    scale = SIDE / max(grey.shape)
    small = resized(grey, max(round(grey.shape[1] * scale), 8), max(round(grey.shape[0] * scale), 8))
    smooth = cv2.medianBlur(small, 3)
    # A later threshold wins only where the earlier ones lose much of the lung.
    best, area = None, 0
    for threshold in _thresholds(smooth):
        if found := _split(smooth, threshold, 1.5 * area):
            best, area = (threshold, *found), int(np.count_nonzero(found[1]))
    if best is None:
        return None
    threshold, body, aerated = best
    solid = smooth > (threshold + np.median(smooth[~_dark(smooth, threshold)])) / 2
    return Lungs(body, aerated, (_with_dense_disease(aerated, body, solid) & body) | aerated)


def _thresholds(smooth: NDArray) -> list[float]:
    """Otsu's level for the slice's middle, then one for lungs of ground glass and one for a dark chest wall."""
    height, width = smooth.shape
    middle = smooth[height // 5 : -height // 5, width // 8 : -width // 8]
    level = cv2.threshold(middle, 0, 255, cv2.THRESH_OTSU)[0]
    dark, bright = middle[middle <= level], middle[middle > level]
    if not dark.size or not bright.size or bright.mean() - dark.mean() < 25:
        return []
    return [level, 0.45 * level + 0.55 * np.median(bright), 0.3 * level + 0.7 * np.median(dark)]


def _dark(smooth: NDArray, threshold: float) -> Mask:
    dark = smooth <= threshold
    # A figure's white frame would seal the room's air off from the border.
    dark[:3], dark[-3:] = dark[3], dark[-4]
    dark[:, :3], dark[:, -3:] = dark[:, 3:4], dark[:, -4:-3]
    return dark


def _split(smooth: NDArray, threshold: float, to_beat: float) -> tuple[Mask, Mask] | None:
    """The body and the aerated lung at one threshold, if the lung has more than `to_beat` pixels."""
    dark = _dark(smooth, threshold)
    air = pieces(morph(dark, cv2.MORPH_OPEN, 1), dark.size * 0.001, most=20)
    outside = [_is_outside(piece) for piece in air]
    if sum(np.count_nonzero(piece) for piece, out in zip(air, outside, strict=True) if not out) <= to_beat:
        return None
    room = _union([piece for piece, out in zip(air, outside, strict=True) if out], dark.shape)
    # Opening parts the body from the couch, cables and lettering.
    bodies = pieces(morph(~room, cv2.MORPH_OPEN, 4), dark.size * 0.05, most=1)
    if not bodies:
        return None
    body = _filled(bodies[0])
    depth = cv2.distanceTransform(np.pad(body, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    inner = [
        piece for piece, out in zip(air, outside, strict=True) if not out and np.mean(depth[piece]) > 0.17 * depth.max()
    ]
    if not inner:
        return None
    aerated = _without_airways(_without_gas(inner, smooth))
    return (body, aerated) if np.count_nonzero(aerated) > to_beat else None


@lru_cache(4)
def _radii(height: int, width: int) -> NDArray:
    """Each pixel's distance from the centre, which is 1 at the middle of each border."""
    y, x = np.indices((height, width))
    return np.hypot(2 * y / height - 1, 2 * x / width - 1)


def _is_outside(air: Mask) -> bool:
    """Whether a piece of air lies outside the body. Touching the border is not enough: a tight crop cuts the lungs."""
    height, width = air.shape
    radius = _radii(height, width)[air]
    contact = air[0].sum() + air[-1].sum() + air[:, 0].sum() + air[:, -1].sum()
    corners = air[:: height - 1, :: width - 1].sum()
    marginal = radius.mean() > (0.83 if contact else 0.92) and np.mean(radius < 0.65) < 0.08
    return bool(marginal or contact > 3.2 * np.sqrt(len(radius)) or corners > 1)


def _without_gas(air: list[Mask], smooth: Grey) -> list[Mask]:
    """Drops the stomach's and the bowel's gas: small pieces that are darker than the main one, and even."""
    darkest = np.percentile(smooth[air[0]], 5)
    return [piece for piece in air if piece.sum() > 0.4 * air[0].sum() or np.percentile(smooth[piece], 60) >= darkest]


def _without_airways(air: list[Mask]) -> Mask:
    """Drops the small pieces near the midline: trachea, main bronchi and oesophagus."""
    everything = _union(air, air[0].shape)
    left, _, width, _ = bounds(everything)
    kept = [air[0]] + [
        piece
        for piece in air[1:]
        if piece.sum() > 0.12 * everything.sum() or abs(np.nonzero(piece)[1].mean() - left - width / 2) > 0.14 * width
    ]
    return _union(kept, everything.shape)


def _with_dense_disease(aerated: Mask, body: Mask, solid: Mask) -> Mask:
    """Adds dense disease to the aerated lung. The chest is convex and nearly symmetric, so a dent is disease."""
    left, top, width, height = bounds(aerated)
    body_left, _, body_width, _ = bounds(body)
    midline = left + width / 2
    if abs(midline - body_left - body_width / 2) > 0.1 * body_width:
        midline = body_left + body_width / 2
    y, x = np.arange(aerated.shape[0])[:, None], np.arange(aerated.shape[1])
    reach = max(midline - left, left + width - midline)
    mirrored = aerated[:, np.clip(round(2 * midline) - 1 - x, 0, len(x) - 1)]
    radius = max(round(reach / 9), 1)
    # The mirror image counts only where it is clearly larger, since healthy lungs differ a little.
    expected = aerated | morph(mirrored, cv2.MORPH_ERODE, max(radius * 3 // 4, 1))
    across, down = (x - midline) / reach, (y - top) / height
    sides = (across < 0, across >= 0)
    cage = _union([hull(expected & side) for side in sides], aerated.shape)
    closed = _union([_filled(morph(aerated & side, cv2.MORPH_CLOSE, radius)) for side in sides], aerated.shape)
    heart = ((across - 0.1) / 0.62) ** 2 + ((down - 0.22) / 0.45) ** 2 < 1
    spine = ((across - 0.03) / 0.35) ** 2 + ((down - 0.7) / 0.4) ** 2 < 1
    # The diaphragm's domes make dents too. They are solid, reach the heart, and have lung behind them.
    bulk = pieces(morph(solid & hull(expected), cv2.MORPH_OPEN, radius))
    organs = _union([piece for piece in bulk if (piece & heart).any()], aerated.shape)
    domes = morph(organs, cv2.MORPH_DILATE, 3) & np.logical_or.accumulate(aerated[::-1])[::-1]
    dents = morph(cage & ~(closed | heart | spine | domes), cv2.MORPH_OPEN, 2)
    return morph(_union([closed, *pieces(dents, 0.02 * aerated.sum())], closed.shape), cv2.MORPH_CLOSE, 1)


def _outlines(mask: Mask) -> list[NDArray]:
    return list(cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])


def _filled(mask: Mask) -> Mask:
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), _outlines(mask), -1, 1, cv2.FILLED) > 0


def _union(masks: list[Mask], shape: tuple[int, ...]) -> Mask:
    return np.any(masks, axis=0) if masks else np.zeros(shape, bool)
