"""A generation: fitted models, and the inverted files made with them."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likecase.library.forward import ForwardFile
from likecase.library.inverted import InvertedFile
from likecase.library.segments import Postings
from likecase.library.shelf import Shelf, number_key

Arrays = Mapping[str, NDArray[Any]]
Entries = Mapping[str, Postings]
"""One case's postings, by the name of the file."""

INDEXES = ("vectors", "words", "terms", "findings", "facets")


def pack_arrays(arrays: Arrays, *, compress: bool = False) -> bytes:
    buffer = io.BytesIO()
    (np.savez_compressed if compress else np.savez)(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack_arrays(packed: bytes | memoryview) -> dict[str, NDArray[Any]]:
    return dict(np.load(io.BytesIO(packed), allow_pickle=False))


class Generation:
    """The live generation of a shelf, or with `number`, the one being built beside it."""

    def __init__(self, shelf: Shelf[Any], number: int | None = None) -> None:
        self._shelf = shelf
        self._prefix = number_key(shelf.state.generation if number is None else number)

    def index(self, name: str) -> InvertedFile:
        return InvertedFile(self._shelf.tables["segments"], self._prefix + name.encode() + b"/")

    @property
    def paths(self) -> ForwardFile:
        """Each region's paths through the tree."""
        return ForwardFile(self._shelf.tables["segments"], self._prefix + b"paths/")

    def _files(self) -> dict[str, InvertedFile | ForwardFile]:
        return {"paths": self.paths, **{name: self.index(name) for name in INDEXES}}

    def models(self) -> dict[str, Arrays]:
        stored = self._shelf.tables["models"].scan(self._prefix)
        return {key[len(self._prefix) :].decode(): unpack_arrays(packed) for key, packed in stored}

    def save_models(self, models: Mapping[str, Arrays]) -> None:
        for name, arrays in models.items():
            self._shelf.tables["models"].put(self._prefix + name.encode(), pack_arrays(arrays))

    def add(self, cases: Sequence[tuple[int, Entries]]) -> None:
        for name, file in self._files().items():
            file.add([(number, entries[name]) for number, entries in cases if name in entries])

    def remove(self, numbers: Sequence[int]) -> None:
        for file in self._files().values():
            file.remove(numbers)

    def drop(self) -> None:
        for table in (self._shelf.tables["segments"], self._shelf.tables["models"]):
            for key in table.keys_under(self._prefix):
                table.delete(key)
