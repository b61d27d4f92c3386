"""The version of the nodule descriptor, apart from the methods so that any process can read it cheaply."""

import hashlib
from functools import cache
from pathlib import Path

WEIGHTS = Path(__file__).with_name("network.onnx")
CALIBRATION = Path(__file__).with_name("calibration.json")
REVISION = 1
"""Raise it with any change to how patches are viewed or vectors are made."""


@cache
def descriptor_version() -> str:
    """Changes with the weights and the revision, so that a library describes its nodules again."""
    return f"nodules-{REVISION}-{hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()[:12]}"
