"""The version of the region descriptors, apart from the methods so that any process can read it cheaply."""

import hashlib
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent
SOURCES = ("classifier.onnx", "encoder.py", "networks.py", "patches.py", "sift.py")
"""With the encoder's weights, all that stands between an image and its descriptors."""
_PRUNED_FROM = {"encoder-1a387f64": ("encoder-8656a417cb38", "encoder-7860eb43")}
"""The earlier weights whose vectors pruned ones were fitted to give. Release 0.1.0 did not name its weights apart."""


@cache
def encoder_version() -> str:
    """A name that changes with the weights and with the preprocessing, so that regions are described again."""
    return f"encoder-{_digest('encoder.onnx')}-{_digest(*SOURCES)}"


def comparable(version: str) -> bool:
    """Whether vectors of that version can answer today's queries until they are replaced.

    They can while the encoder's weights are the same, or a pruned form of the same, since those fix what each of a
    vector's numbers means.
    """
    weights = encoder_version().rpartition("-")[0]
    return version.startswith((weights, *_PRUNED_FROM.get(weights, ())))


def _digest(*names: str) -> str:
    digest = hashlib.sha256()
    for name in names:
        content = (FOLDER / name).read_bytes()
        # A checkout with other line endings is the same code.
        digest.update(content.replace(b"\r\n", b"\n") if name.endswith(".py") else content)
    return digest.hexdigest()[:8]
