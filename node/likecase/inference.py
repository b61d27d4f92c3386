"""Runs the networks that ship with the package."""

import os
from functools import cache
from pathlib import Path
from typing import Any


@cache
def load_network(path: Path) -> Any:
    """An ONNX file as an onnxruntime session. It runs on one thread, since the node scales by processes."""
    # onnxruntime reports to its maker unless this is set before it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # It would keep the memory of the largest picture for good.
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
