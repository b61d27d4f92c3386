"""Places drawings on their images' own pixels, from stored facts alone.

A segmentation has a grid of its own, a shape in patient coordinates names no image, and an SR may only refer to a
segment. Each needs the patient's other objects, which may come later.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from likecase.cases import Box, Drawing, Instance, Plane
from likecase.dicom.reading.geometry import LEAST_AXIAL_COSINE, normal_of

ON_SLICE_MM, BETWEEN_SLICES_MM = 0.3, 5.0
"""How far a drawing may lie from the nearest slice: if no slice is held on its other side, and if one is."""


def refers_to_segment(drawing: Drawing) -> bool:
    """Whether a drawing has no shape yet, and its `image_uid` names a segmentation."""
    return drawing.segment is not None and not drawing.shape


def needs_placing(instance: Instance) -> bool:
    return any(drawing.plane or refers_to_segment(drawing) for drawing in instance.drawings)


def with_drawings_placed(instance: Instance, others: Sequence[Instance], *, complete: bool = True) -> Instance:
    """The instance with each drawing in the pixels of an image among `others`.

    A drawing stays as it is while its image or segmentation is missing. One that does not fit its image is left out.
    Unless the others are `complete`, a drawing between two slices waits for the one that it may lie on.
    """
    if not needs_placing(instance):
        return instance
    hers = {other.uid: other for other in others if other.patient.may_be(instance.patient)}
    shaped = (one for drawing in instance.drawings for one in _with_shape(drawing, hers))
    return replace(instance, drawings=tuple(filter(None, (_placed(drawing, hers, complete) for drawing in shaped))))


def _with_shape(drawing: Drawing, hers: Mapping[str, Instance]) -> Iterator[Drawing]:
    segmentation = hers.get(drawing.image_uid) if refers_to_segment(drawing) else None
    if segmentation is None or not segmentation.drawings:
        yield drawing
        return
    for piece in segmentation.drawings:
        if piece.segment == drawing.segment and piece.shape:
            named = drawing if drawing.label or drawing.text else piece
            yield replace(
                piece, label=named.label, text=named.text, by_person=drawing.by_person, evaluations=drawing.evaluations
            )


def _placed(drawing: Drawing, hers: Mapping[str, Instance], complete: bool) -> Drawing | None:
    if (grid := drawing.plane) is None:
        return drawing
    if not drawing.image_uid and (nearest := _nearest_slice(drawing, grid, hers, complete)):
        image, frame = nearest
        drawing = replace(
            drawing,
            image_uid=image.uid,
            frame=frame,
            names_frame=True,
            series_uid=image.series_uid,
            study_uid=image.study_uid,
        )
    if drawing.image_uid not in hers:
        return drawing
    image = hers[drawing.image_uid]
    if len(image.planes) > 1 and grid.position and not drawing.names_frame:
        offsets = [abs(np.dot(np.subtract(grid.position, one.position), normal_of(one))) for one in image.planes]
        if min(offsets) <= BETWEEN_SLICES_MM:
            drawing = replace(drawing, frame=int(np.argmin(offsets)), names_frame=True)
    if (transform := _transform(grid, image, drawing.frame)) is None:
        return None
    matrix, offset = transform
    corners = (np.array(drawing.box.outline) @ matrix + offset).round(2)
    box = Box(*corners.min(0).tolist(), *np.ptp(corners, axis=0).tolist())
    if all(image.size) and not Box(0, 0, *image.size).holds(box.centre):
        return None
    across, down = (np.array(drawing.long_axis) @ matrix).tolist()
    return replace(drawing, box=box, long_axis=(across, down), plane=None)


def _transform(grid: Plane, image: Instance, frame: int) -> tuple[NDArray, NDArray] | None:
    """The matrix and offset that take a grid's pixel coordinates to an image's, if they can be known."""
    target = image.planes[frame] if frame < len(image.planes) else None
    if target and grid.frame_of_reference and target.frame_of_reference not in ("", grid.frame_of_reference):
        target = None
    if not (target and target.spacing and grid.position):
        if image.size in (grid.size, (0, 0)):
            return np.eye(2), np.zeros(2)
        scale = np.divide(image.size, np.maximum(grid.size, 1))
        if not any(grid.position) and _covers_image(grid, image, scale):
            return np.diag(scale), np.zeros(2)
        if not (grid.position and (grid.spacing or image.spacing)):
            return None
        # A projection image has no position. Its top left pixel is then the origin that offsets count from.
        target = replace(grid, position=(0.0, 0.0, 0.0), spacing=grid.spacing or image.spacing)
    assert target.spacing
    steps = np.reshape(grid.orientation, (2, 3)) * np.reshape(grid.spacing or target.spacing, (2, 1))
    into_pixels = np.reshape(target.orientation, (2, 3)).T / target.spacing
    matrix = steps @ into_pixels
    if abs(np.dot(normal_of(grid), normal_of(target))) < LEAST_AXIAL_COSINE:
        return None
    # Positions give the centre of a pixel, which coordinates count as 0.5.
    return matrix, np.subtract(grid.position, target.position) @ into_pixels + 0.5 - np.full(2, 0.5) @ matrix


def _covers_image(grid: Plane, image: Instance, scale: NDArray) -> bool:
    """Whether a grid of another size is the whole image at another resolution."""
    if grid.spacing and image.spacing:
        return bool(np.allclose(np.divide(grid.spacing, image.spacing), scale, rtol=0.02))
    return False


def _may_lie_in(drawing: Drawing, grid: Plane, image: Instance, normal: tuple[float, float, float]) -> bool:
    """A breast's volumes may share a frame of reference, so only a segment's own orientation tells them apart."""
    if image.kind == "tomosynthesis":
        return drawing.shape == "segmentation" and abs(np.dot(normal, normal_of(grid))) > 0.999
    return image.kind == "ct" and normal[2] >= LEAST_AXIAL_COSINE


def _nearest_slice(
    drawing: Drawing, grid: Plane, hers: Mapping[str, Instance], complete: bool
) -> tuple[Instance, int] | None:
    """The image and frame that a drawing lies in: of the series that it names, or else an original's."""
    steps = np.reshape(grid.orientation, (2, 3)) * np.reshape(grid.spacing or (1, 1), (2, 1))
    centre = grid.position + (np.array(drawing.box.centre) - 0.5) @ steps
    by_series = defaultdict(list)
    for image in hers.values():
        for frame, plane in enumerate(image.planes):
            normal = normal_of(plane)
            if plane.frame_of_reference == grid.frame_of_reference and _may_lie_in(drawing, grid, image, normal):
                by_series[image.series_uid].append((float(np.dot(centre - plane.position, normal)), image, frame))
    found = []
    for series_uid, slices in by_series.items():
        distance, image, frame = min(slices, key=lambda one: (abs(one[0]), one[1].uid))
        enclosed = any(other * distance < 0 and abs(other) <= 2 * BETWEEN_SLICES_MM for other, _, _ in slices)
        if abs(distance) <= (BETWEEN_SLICES_MM if enclosed and complete else ON_SLICE_MM):
            rank = (
                series_uid != drawing.series_uid,
                image.burned_in_text,
                round(abs(distance), 1),
                -len(slices),
                series_uid,
            )
            found.append((rank, image, frame))
    return min(found, key=lambda one: one[0])[1:] if found else None
