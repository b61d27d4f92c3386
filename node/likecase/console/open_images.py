"""An image as the console holds it while somebody looks at it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from likecase.cases import Patient
from likecase.storage.instances import StoredInstance

if TYPE_CHECKING:
    from likecase.mammo.patches import Mammogram


@dataclass(frozen=True, eq=False)
class OpenImage:
    mammogram: "Mammogram"
    jpeg: bytes
    patient: Patient | None
    stored: StoredInstance | None = None
