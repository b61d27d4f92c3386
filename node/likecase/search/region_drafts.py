"""What the library keeps of a region's pixels, and the features made from that. None of it needs the library."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from likecase.cases import Region
from likecase.library.generations import Arrays
from likecase.mammo import encoder, sift
from likecase.mammo.patches import Patch, view
from likecase.search.catalogue import Draft, Spread

PICTURE_CONTEXT, PICTURE_SIZE = 2.0, 256
DRAFTS_A_TASK = 50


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
        if keypoints not in self.described:
            self.described[keypoints] = sift.describe(self.patch, keypoints)
        return self.described[keypoints]


def pack_patch(patch: Patch) -> bytes:
    _, jpeg = cv2.imencode(".jpg", patch.pixels, [cv2.IMWRITE_JPEG_QUALITY, 95])
    return msgspec.msgpack.encode((jpeg.tobytes(), [float(fact) for fact in patch.facts]))


def unpack_patch(material: bytes) -> Patch:
    jpeg, facts = msgspec.msgpack.decode(material)
    return Patch(np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8), tuple(facts))


def picture(patch: Patch) -> NDArray[np.uint8]:
    return view(patch, PICTURE_CONTEXT, PICTURE_SIZE)


def draft_region(region: Region, source: str, patch: Patch) -> Draft[Region]:
    """Does the slow part of adding a region."""
    material = pack_patch(patch)
    return Draft(region, source, material, {"vector": _compute(material, "vector")})


def feature(draft: Draft[Region], name: str) -> NDArray[Any]:
    """The encoder's "vector", or the SIFT descriptors at "dense" or "dog" keypoints."""
    return draft.features[name] if name in draft.features else _compute(draft.material, name)


def with_features(drafts: Sequence[Draft[Region]], names: Sequence[str], spread: Spread) -> Iterator[Draft[Region]]:
    lacking = [(draft.material, [name for name in names if name not in draft.features]) for draft in drafts]
    wanted = [(material, missing) for material, missing in lacking if missing]
    tasks = [wanted[start : start + DRAFTS_A_TASK] for start in range(0, len(wanted), DRAFTS_A_TASK)]
    computed = chain.from_iterable(spread(_compute_all, tasks))
    for draft, (_, missing) in zip(drafts, lacking, strict=True):
        yield replace(draft, features={**draft.features, **next(computed)}) if missing else draft


def _compute_all(wanted: Sequence[tuple[bytes, Sequence[str]]]) -> list[Arrays]:
    return [{name: _compute(material, name) for name in names} for material, names in wanted]


def _compute(material: bytes, name: str) -> NDArray[Any]:
    patch = unpack_patch(material)
    return encoder.encode([patch])[0].vector if name == "vector" else sift.describe(patch, name)
