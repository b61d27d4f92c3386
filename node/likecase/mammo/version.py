"""The version of the region descriptors, apart from the methods so that any process can read it cheaply."""

import hashlib
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent
SOURCES = ("classifier.onnx", "encoder.py", "networks.py", "patches.py", "sift.py")
"""With the encoder's weights, all that stands between an image and its descriptors."""
_EARLIER_SPACES = {"encoder-8656a417cb38": "encoder-7860eb43"}
"""Release 0.1.0's version did not name its weights apart."""


@cache
def encoder_version() -> str:
    """A name that changes with the weights and with the preprocessing, so that regions are described again."""
    return f"encoder-{_digest('encoder.onnx')}-{_digest(*SOURCES)}"


def comparable(version: str) -> bool:
    """Whether vectors of that version can answer today's queries until they are replaced.

    They can while the encoder's weights are the same, since those fix what each of a vector's numbers means.
    """
    return _EARLIER_SPACES.get(version, version.rpartition("-")[0]) == encoder_version().rpartition("-")[0]


def _digest(*names: str) -> str:
    digest = hashlib.sha256()
    for name in names:
        content = (FOLDER / name).read_bytes()
        # A checkout with other line endings is the same code.
        digest.update(content.replace(b"\r\n", b"\n") if name.endswith(".py") else content)
    return digest.hexdigest()[:8]
