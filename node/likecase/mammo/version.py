"""The version of the region encoder, apart from the methods so that any process can read it cheaply."""

import hashlib
from functools import cache
from pathlib import Path

CLOSE_UP = 0.8
"""Every other view is this much closer, since people draw boxes too large more often than too small."""
MASS_WEIGHT = 0.15
"""The share of two vectors' product that comes from how mass-like they are. The rest is their embedding."""
MASS_RANGE = 4.0
"""Logits well beyond this count as equally sure."""


@cache
def encoder_version() -> str:
    """A name that changes with whatever shapes the vectors, so that a library describes its regions again."""
    digest = hashlib.sha256(Path(__file__).with_name("encoder.onnx").read_bytes())
    digest.update(repr((CLOSE_UP, MASS_WEIGHT, MASS_RANGE)).encode())
    return f"encoder-{digest.hexdigest()[:12]}"
