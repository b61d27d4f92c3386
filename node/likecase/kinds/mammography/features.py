"""What the library keeps of a region's pixels, and the features made from that. None of it needs the library."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from likecase.cases import Box, ImageType, Picture, Region
from likecase.kinds.mammography.wording import RegionWording
from likecase.mammo import encoder, sift
from likecase.mammo.patches import Mammogram, Patch, view
from likecase.search.prepared import PreparedCase

PICTURE_SIZE = 256
LARGEST_MM, LARGE_MM, MOST_OF_THE_BREAST = 110, 80, 0.4
"""A box is far larger than a lesion above the first size, or above the second if it covers this much of the breast."""


@dataclass(frozen=True, eq=False)
class Query:
    """A region, described once for any number of searches."""

    patch: Patch
    encoding: encoder.Encoding
    described: dict[str, NDArray[np.uint8]] = field(default_factory=dict)
    image_type: ImageType = ""

    @classmethod
    def on(cls, mammogram: Mammogram, box: Box) -> Self:
        """The query for a box on an image."""
        return replace(cls.of(mammogram.patch(box)), image_type=mammogram.image.image_type)

    @classmethod
    def of(cls, patch: Patch) -> Self:
        return cls(patch, encoder.encode([patch])[0])

    @property
    def doubt(self) -> str:
        """Why the region is not fit for a vote, in words for a radiologist, or nothing."""
        extent, share = self.patch.extent_mm, self.patch.breast_share
        if extent > LARGEST_MM or (extent > LARGE_MM and share > MOST_OF_THE_BREAST):
            return (
                self.encoding.doubt or "the box is far larger than a lesion, and may hide one. Draw closely around it"
            )
        return self.encoding.doubt

    def descriptors(self, keypoints: str) -> NDArray[np.uint8]:
        """The SIFT descriptors at "dense" or "dog" keypoints, computed when first asked for."""
        if keypoints not in self.described:
            self.described[keypoints] = sift.describe(self.patch, keypoints)
        return self.described[keypoints]


def pack_patch(patch: Patch) -> bytes:
    """A patch as a region's stored material."""
    _, jpeg = cv2.imencode(".jpg", patch.pixels, [cv2.IMWRITE_JPEG_QUALITY, 95])
    return msgspec.msgpack.encode((jpeg.tobytes(), [float(fact) for fact in patch.facts]))


def unpack_patch(material: bytes) -> Patch:
    jpeg, facts = msgspec.msgpack.decode(material)
    return Patch(np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8), tuple(facts))


def stored_size(material: bytes) -> float | None:
    """A stored region's size in millimetres, where that is known, without decoding its pixels."""
    return Patch(np.empty((0, 0), np.uint8), tuple(msgspec.msgpack.decode(material)[1])).size_mm


def picture(patch: Patch) -> Picture:
    """The region and the tissue around it, as answers show it."""
    return view(patch, RegionWording.picture_context, PICTURE_SIZE)


def prepare_region(region: Region, source: str, patch: Patch) -> PreparedCase[Region]:
    """Do the slow part of adding a region."""
    return prepare_doubted(region, source, patch)[0]


def prepare_doubted(region: Region, source: str, patch: Patch) -> tuple[PreparedCase[Region], str]:
    """The prepared region, and the encoder's doubt that it is breast tissue, if it has one."""
    material = pack_patch(patch)
    (encoding,) = encoder.encode([unpack_patch(material)])
    return PreparedCase(region, source, material, _vectors(encoding)), encoding.doubt


def describe(material: bytes, name: str) -> NDArray[Any]:
    """The encoder's "vector" or "lesion_vector" of a stored region, or its SIFT at "dense" or "dog" keypoints."""
    return _encoded(material)[name] if name.endswith("vector") else sift.describe(unpack_patch(material), name)


@lru_cache(1)
def _encoded(material: bytes) -> dict[str, NDArray[Any]]:
    """Both vectors of a stored region. They are asked for one after the other, so the last pair is cached."""
    return _vectors(encoder.encode([unpack_patch(material)])[0])


def _vectors(encoding: encoder.Encoding) -> dict[str, NDArray[Any]]:
    return {"vector": encoding.vector, "lesion_vector": encoding.lesion_vector}
