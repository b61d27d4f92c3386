"""A generation: fitted models, and the index files made with them."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likecase.library.forward import ForwardFile
from likecase.library.inverted import InvertedFile
from likecase.library.segments import Postings
from likecase.library.tables import number_key
from likecase.library.transaction import CaseTransaction

Arrays = Mapping[str, NDArray[Any]]
Entries = Mapping[str, Postings]
"""One case's postings, by the name of the file."""
MODEL_PART_BYTES = 4 << 20
"""A larger model is stored in parts, since whoever copies the library holds each value in memory."""


def pack_arrays(arrays: Arrays, *, compress: bool = False) -> bytes:
    buffer = io.BytesIO()
    (np.savez_compressed if compress else np.savez)(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack_arrays(packed: bytes | memoryview, names: Sequence[str] = ()) -> dict[str, NDArray[Any]]:
    """Those of the arrays that have these names, or all of them."""
    arrays = np.load(io.BytesIO(packed), allow_pickle=False)
    return {name: arrays[name] for name in arrays if not names or name in names}


class Generation:
    """The live generation of one kind of case, or with `number`, the one being built beside it."""

    def __init__(self, cases: CaseTransaction[Any], number: int | None = None) -> None:
        self._schema = cases.schema
        self._segments, self._models = cases.tables["segments"], cases.tables["models"]
        self._prefix = number_key(cases.state.generation if number is None else number)

    def inverted(self, name: str) -> InvertedFile:
        return InvertedFile(self._segments, self._prefix + name.encode() + b"/")

    def forward(self, name: str) -> ForwardFile:
        return ForwardFile(self._segments, self._prefix + name.encode() + b"/")

    def _files(self) -> dict[str, InvertedFile | ForwardFile]:
        return {
            **{name: self.forward(name) for name in self._schema.forward_files},
            **{name: self.inverted(name) for name in self._schema.inverted_files},
        }

    def models(self) -> dict[str, Arrays]:
        parts = defaultdict(list)
        for key, part in self._models.scan(self._prefix):
            parts[key[len(self._prefix) :].partition(b"\0")[0].decode()].append(part)
        return {name: unpack_arrays(b"".join(packed)) for name, packed in parts.items()}

    def save_models(self, models: Mapping[str, Arrays]) -> None:
        for name, arrays in models.items():
            packed = pack_arrays(arrays)
            for place, start in enumerate(range(0, len(packed), MODEL_PART_BYTES)):
                suffix = b"\0" + number_key(place) if place else b""
                self._models.put(self._prefix + name.encode() + suffix, packed[start : start + MODEL_PART_BYTES])

    def add(self, cases: Sequence[tuple[int, Entries]]) -> None:
        """Post cases, given by rising number, in each file that they have entries for."""
        for name, file in self._files().items():
            file.add([(number, entries[name]) for number, entries in cases if name in entries])

    def remove(self, numbers: Sequence[int]) -> None:
        for file in self._files().values():
            file.remove(numbers)

    def drop(self) -> None:
        """Delete the generation's models and files."""
        for table in (self._segments, self._models):
            for key in table.keys_under(self._prefix):
                table.delete(key)
