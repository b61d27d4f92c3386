"""An image or a CT series as the console holds it while somebody looks at it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from likecase.cases import Patient, Volume
from likecase.storage.instances import StoredInstance

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from likecase.mammo.patches import Mammogram


@dataclass(frozen=True)
class Preset:
    """A named window."""

    name: str
    level: float
    width: float


@dataclass(frozen=True, kw_only=True)
class Display:
    """What a viewer needs besides the pixels."""

    width: int
    height: int
    spacing: tuple[float, float]
    """Millimetres a pixel along x and y."""
    measured: bool
    """False if the spacing is a guess."""
    presets: tuple[Preset, ...]
    """The first is the default."""
    curve: tuple[int, ...] = (0, 255)
    """The grey levels at even steps from a window's lower edge to its upper."""
    offset: int = 0
    """What to add to a pixel to get the unit of the windows, which on CT is the Hounsfield unit."""
    slices: int = 1
    first: int = 0
    """The slice to open at."""


@dataclass(frozen=True, eq=False)
class Frame:
    """A mammogram, or one CT slice."""

    pixels: NDArray[np.uint16]
    """At their full depth. Greater is brighter."""
    searched: Mammogram | Volume
    """What a kind of case searches by."""


@dataclass(frozen=True)
class StoredFrame:
    """A slice of a received series. It is decoded when it is asked for."""

    key: str
    index: int


@dataclass(frozen=True, eq=False)
class OpenImage:
    display: Display
    frames: tuple[Frame | StoredFrame, ...]
    is_ct: bool = False
    patient: Patient | None = None
    stored: StoredInstance | None = None
    """None for an upload."""

    @property
    def names_patient(self) -> bool:
        return bool(self.patient and self.patient.is_identified)

    @property
    def bytes_used(self) -> int:
        """Roughly. What is searched by takes no more than the pixels do."""
        return 2 * sum(frame.pixels.nbytes for frame in self.frames if isinstance(frame, Frame))
