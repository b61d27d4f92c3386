"""The default descriptor: what the lungs look like on one slice, whether a teaching file's or a volume's.

No block says on which side a thing lies, so a slice and its mirror image are described alike.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from likecase.chest.field import HEIGHT, WIDTH, LungField, Map, layout, quantiles
from likecase.chest.lungs import Mask, components, disc, hull, morph, resized

_Y, _X = np.indices((HEIGHT, WIDTH))
_AWAY_FROM_HILA = np.hypot((_X - WIDTH / 2) / 62, (_Y - HEIGHT * 0.45) / 45) > 1
_PERIPHERY = 14
"""The depth of the subpleural zone, in the field's pixels: about 2 cm."""


@dataclass(frozen=True, eq=False)
class _Zones:
    """The maps and regions that the blocks share."""

    field: LungField
    lung: Mask
    """The whole lung, less the pleural edge."""
    airy: Mask
    peripheral: Mask
    central: Mask
    depth: Map
    """The distance from the chest wall."""
    baseline: float
    """The density of this patient's clear lung."""
    opacity: Map
    """Density without the vessels, from 0 for clear lung to 1 for soft tissue."""
    edges: Map


def appearance(field: LungField) -> Map:
    zones = _zones(field)
    return np.concatenate([np.ravel(block(zones)) for block in _BLOCKS]).astype(np.float32)


def _zones(field: LungField) -> _Zones:
    lung, depth = _depth(field.whole) > 2.5, _depth(hull(field.whole))
    airy = morph(morph(field.aerated, cv2.MORPH_CLOSE, 3), cv2.MORPH_ERODE, 2)
    opened = cv2.morphologyEx(field.density, cv2.MORPH_OPEN, disc(2))
    baseline = float(quantiles(opened[lung], (0.2,))[0])
    opacity = (opened - baseline) / max(1 - baseline, 0.2)
    near = depth < _PERIPHERY
    return _Zones(field, lung, airy, lung & near, lung & ~near, depth, baseline, opacity, _edges(field.density, 0.8))


def _levels(z: _Zones) -> ArrayLike:
    """The window, the size of the lungs, and the densities inside and around them."""
    field = z.field
    sizes = field.aspect, field.whole.mean(), field.aerated.sum() / max(field.whole.sum(), 1), field.body.mean()
    wall = _log(quantiles(field.density[field.body & ~field.whole], (0.1, 0.3, 0.9)), 0.3)
    lung = quantiles(field.density[z.lung], (0.05, 0.25, 0.5, 0.75, 0.9, 0.97))
    return np.hstack([field.levels, z.baseline, sizes, wall, lung])


def _opacity_by_roughness(z: _Zones) -> ArrayLike:
    """A joint histogram: ground glass is faint and smooth, reticulation faint and rough, consolidation dense."""
    opacity = np.digitize(z.opacity, [0.04, 0.1, 0.2, 0.35, 0.55, 0.8])
    return _histograms(opacity * 4 + np.digitize(_blur(z.edges, 2.5), [0.012, 0.025, 0.05]), 28, z)


def _patches(z: _Zones) -> ArrayLike:
    """At four opacities: how many patches there are, and the largest one's size, roundness, place and margin."""
    rows = []
    for level in (0.1, 0.2, 0.4, 0.7):
        opaque = z.lung & (z.opacity > level)
        (labels, areas), thickness = components(opaque, 8), _depth(opaque)
        amounts = [areas.sum() / 20, (areas > 15).sum(), (areas > 100).sum(), areas.max(initial=0) / 20]
        largest = [0, 1, 0.5, 0.25, 0.5, 0.5]
        if areas.size:
            patch = labels == int(areas.argmax()) + 1
            roundness = 3 * thickness[patch].max() ** 2 / (areas.max() + 20)
            place = z.depth[patch].mean() / 20, _Y[patch].mean() / HEIGHT, abs(_X[patch].mean() / WIDTH - 0.5)
            largest = [roundness, *place, 10 * z.edges[patch].mean(), z.field.density[patch].mean()]
        rows.append([*np.log1p([*amounts, thickness.max()]), *largest])
    return rows


def _nodules_and_cysts(z: _Zones) -> ArrayLike:
    """At five sizes, the spot that stands out most from a ring around it, denser or more lucent."""
    smooth, strongest = _blur(z.field.density, 1), []
    for radius in (2, 3, 5, 8, 12):
        ring, core = _ring(radius), cv2.erode(smooth, disc(int(radius * 0.6)))
        isolated = core - cv2.dilate(smooth, ring)
        prominent = core - _mean_under(ring, smooth)
        hollow = cv2.erode(smooth, ring) - _blur(z.field.density, radius / 2)
        strongest += [
            response[zone].max(initial=0)
            for response in (isolated, prominent, hollow)
            for zone in (z.lung, z.lung & _AWAY_FROM_HILA)
        ]
    return strongest


def _lucency(z: _Zones) -> ArrayLike:
    """How far the darkest lung, and the darkest wide area, lie below the median."""
    smooth = _blur(z.field.density, 1.2)
    median = quantiles(smooth[z.airy], (0.5,))
    spots = median - quantiles(smooth[z.airy], (0.005, 0.03, 0.1, 0.25))
    areas = median - quantiles(cv2.dilate(smooth, disc(4))[z.airy], (0.005, 0.03, 0.1)) + 0.05
    return _log(np.hstack([spots, areas]), 0.01)


def _structures(z: _Zones) -> ArrayLike:
    """Blobs, lines, holes, clefts and edges by the Hessian, within ground glass, clear lung and dense lung."""
    glass = z.airy & (z.opacity > 0.1) & (z.opacity < 0.55)
    zones = [glass, z.airy & (z.opacity <= 0.1), z.lung & (z.opacity >= 0.55)]
    # A rare zone's mean is drawn towards the whole lung's.
    weights = np.array([zone.ravel() + 20 * z.lung.ravel() / (z.lung.sum() + 1) for zone in zones], np.float32)
    responses = []
    for sigma in (0.8, 1.6, 3.2):
        smooth = _blur(z.field.density, sigma) * sigma**2
        xx, yy = cv2.Sobel(smooth, -1, 2, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 2, ksize=1)
        mean, spread = -(xx + yy) / 2, cv2.magnitude((xx - yy) / 2, cv2.Sobel(smooth, -1, 1, 1, ksize=3) / 4)
        high, low = mean + spread, mean - spread
        responses += [low, high - abs(low), -low, -high, _edges(z.field.density, sigma)]
    sums = np.maximum(responses, 0).reshape(len(responses), -1) @ weights.T
    return _log(sums / (weights.sum(axis=1) + 1e-6), 0.001)


def _local_patterns(z: _Zones) -> ArrayLike:
    """Rotation-invariant uniform local binary patterns at three radii."""
    histograms = []
    for radius in (2, 4, 8):
        smooth = _blur(z.field.density, radius / 2.5)
        steps = [(round(radius * np.sin(a)), round(radius * np.cos(a))) for a in np.arange(8) * np.pi / 4]
        denser = np.array([np.roll(smooth, step, (0, 1)) for step in steps]) > smooth + 0.015
        changes = (denser ^ np.roll(denser, 1, axis=0)).sum(axis=0, dtype=np.uint8)
        histograms.append(_histograms(np.where(changes <= 2, denser.sum(axis=0, dtype=np.uint8), 9), 10, z))
    return histograms


def _regional_density(z: _Zones) -> ArrayLike:
    return _folded(layout(z.field))


def _regional_aeration(z: _Zones) -> ArrayLike:
    return _folded(z.field.aerated.astype(np.float32))


_BLOCKS: dict[Callable[[_Zones], ArrayLike], int] = {
    _levels: 16,
    _opacity_by_roughness: 56,
    _patches: 44,
    _nodules_and_cysts: 30,
    _lucency: 7,
    _structures: 45,
    _local_patterns: 60,
    _regional_density: 70,
    _regional_aeration: 70,
}
BLOCK_SIZES = tuple(_BLOCKS.values())


def _folded(image: Map) -> NDArray:
    """The sum and the difference of the two sides, on a coarse grid."""
    grid = resized(image, 10, 7)
    right, left = grid[:, :5], grid[:, :4:-1]
    return np.array([right + left, abs(right - left)])


def _histograms(codes: NDArray, bins: int, z: _Zones) -> NDArray:
    """Histograms of the periphery and the centre. Square roots make a Euclidean distance Hellinger's."""
    zones = z.peripheral, z.central
    return np.sqrt([np.bincount(codes[zone], minlength=bins) / max(zone.sum(), 1) for zone in zones])


@cache
def _ring(radius: int) -> NDArray:
    reach, angles = 1.4 * radius + 2, np.arange(12) * np.pi / 6
    ring = np.zeros((4 * radius + 5,) * 2, np.uint8)
    ring[tuple(np.rint(2 * radius + 2 + reach * np.array([np.sin(angles), np.cos(angles)])).astype(int))] = 1
    return ring


def _mean_under(ring: NDArray, image: Map) -> Map:
    """Each pixel's mean over the few points of a ring around it. OpenCV would take a Fourier transform for that."""
    padded = np.pad(image, len(ring) // 2, "reflect")
    points, total = np.argwhere(ring), np.zeros_like(image)
    for y, x in points.tolist():
        total += padded[y : y + HEIGHT, x : x + WIDTH]
    return total / np.float32(len(points))


def _edges(density: Map, sigma: float) -> NDArray:
    smooth = _blur(density, sigma)
    return cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 1, ksize=1)) * (sigma / 2)


def _depth(mask: Mask) -> NDArray:
    # A mask that fills the field has no edge to measure from.
    return np.minimum(cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3), HEIGHT)


def _blur(image: NDArray, sigma: float) -> NDArray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _log(values: NDArray, floor: float) -> NDArray:
    return np.log(np.maximum(values, 0) + floor)
