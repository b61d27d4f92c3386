"""What the library keeps of a region's pixels, and the features made from that. None of it needs the library."""

from dataclasses import dataclass, field
from typing import Any, Self

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from likecase.cases import Picture, Region
from likecase.kinds.mammography.wording import RegionWording
from likecase.mammo import encoder, sift
from likecase.mammo.patches import Patch, view
from likecase.search.prepared import PreparedCase

PICTURE_SIZE = 256


@dataclass(frozen=True, eq=False)
class Query:
    """A region, described once for any number of searches."""

    patch: Patch
    encoding: encoder.Encoding
    described: dict[str, NDArray[np.uint8]] = field(default_factory=dict)

    @classmethod
    def of(cls, patch: Patch) -> Self:
        return cls(patch, encoder.encode([patch])[0])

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
    return PreparedCase(region, source, material, {"vector": encoding.vector}), encoding.doubt


def describe(material: bytes, name: str) -> NDArray[Any]:
    """The encoder's "vector" of a stored region, or its SIFT descriptors at "dense" or "dog" keypoints."""
    patch = unpack_patch(material)
    return encoder.encode([patch])[0].vector if name == "vector" else sift.describe(patch, name)
