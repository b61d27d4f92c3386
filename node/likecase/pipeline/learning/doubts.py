"""Keeps the review queue in line with the doubts that one patient's evidence raises."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from likecase.cases import Box, Picture
from likecase.errors import UnusableError
from likecase.kinds.engine import Engine
from likecase.kinds.evidence import Evidence
from likecase.kinds.labelling import Files
from likecase.kinds.registry import kind_named
from likecase.kinds.review import is_same
from likecase.storage import doubts
from likecase.storage.database import Database
from likecase.storage.doubts import Doubt, StoredDoubt

SIDE = 512
CONTEXT = 3
"""How many times wider than its box a drawing's close-up is."""
_OUTLINE = (0, 200, 255)


@dataclass
class QueueChange:
    """What must change in the queue. The pictures are made first, so that storing it takes no time."""

    revised: dict[int, Doubt] = field(default_factory=dict)
    dropped: list[int] = field(default_factory=list)
    added: list[tuple[Doubt, bytes]] = field(default_factory=list)

    def store(self, database: Database, most: int) -> None:
        """Apply the change within the caller's transaction. The queue never grows past `most`."""
        for doubt_id in self.dropped:
            doubts.drop(database, doubt_id)
        for doubt_id, doubt in self.revised.items():
            doubts.revise(database, doubt_id, doubt)
        for doubt, picture in self.added[: max(most - doubts.count_waiting(database), 0)]:
            doubts.add(database, doubt, picture)


def queue_change(
    engine: Engine, files: Files, raised: Sequence[Evidence], queued: Sequence[StoredDoubt], room: int
) -> QueueChange:
    """The difference between her `queued` doubts and those now raised. At most `room` more are pictured."""
    change, by_subject = QueueChange(), defaultdict(list)
    for one in queued:
        by_subject[one.doubt.subject].append(one)
    for evidence in raised:
        for doubt in evidence.review.doubts:
            earlier = by_subject[doubt.subject]
            if same := next((one for one in earlier if is_same(one.doubt, doubt)), None):
                earlier.remove(same)
                if same.doubt != doubt:
                    change.revised[same.id] = doubt
            elif len(change.added) < room and (picture := _picture(engine, files, evidence, doubt)) is not None:
                change.added.append((doubt, picture))
    change.dropped = [one.id for left in by_subject.values() for one in left]
    return change


def _picture(engine: Engine, files: Files, evidence: Evidence, doubt: Doubt) -> bytes | None:
    """A JPEG of the drawing on its image, or else of the case, which is empty where that is never shown.

    None means that there is neither image nor case, so that nothing could be learnt.
    """
    image = evidence.by_uid.get(doubt.image_uid)
    if image and image.readable and doubt.box:
        with suppress(UnusableError):
            return _jpeg(files.run(_drawn_picture, [image], (doubt.kind, doubt.frame, doubt.box)))
    index = engine.indexes[doubt.kind]
    with index.transaction() as cases:
        if not ((record := cases.by_id(doubt.case_id)) and record.source):
            return None
        picture = index.shown(record, index.picture(cases.material(record.number)))
    return b"" if picture is None else _jpeg(picture)


def _jpeg(picture: Picture) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def _drawn_picture(image: Sequence[Path], drawn: tuple[str, int, Box]) -> Picture:
    """A close-up of a box, and beside it the whole image."""
    kind, frame, box = drawn
    pixels, box = kind_named(kind).labeller().open_drawn(image[0], frame, box)
    rows, columns = pixels.shape
    side = min(max(CONTEXT * box.width, CONTEXT * box.height, rows / 10), rows, columns)
    left, top = np.clip(np.subtract(box.centre, side / 2), 0, (columns - side, rows - side))
    return np.hstack([_view(pixels, Box(left, top, side, side), box), _view(pixels, Box(0, 0, columns, rows), box)])


def _view(pixels: Picture, part: Box, box: Box) -> Picture:
    left, top, scale = int(part.x), int(part.y), SIDE / part.height
    cut = pixels[top : top + max(int(part.height), 1), left : left + max(int(part.width), 1)]
    size = min(max(round(part.width * scale), 1), 4 * SIDE), SIDE
    shown = cv2.resize(cut, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    corners = (np.subtract(box.outline, (left, top)) * (size[0] / part.width, scale)).clip(-1, 4 * SIDE)
    return np.asarray(
        cv2.polylines(cv2.cvtColor(shown, cv2.COLOR_GRAY2BGR), [corners.astype(np.int32)], True, _OUTLINE)
    )
