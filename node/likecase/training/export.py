"""Writes the trained networks as ONNX files."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn


def export(model: nn.Module, example: Tensor, free_axes: dict[int, str], path: Path) -> None:
    """Writes a network whose one input, "picture", is shaped like `example` but for the free axes."""
    _write(model, example, free_axes, path)
    onnx.save(_with_float16_weights(onnx.load(path)), path)


def _write(model: nn.Module, example: Tensor, free_axes: dict[int, str], path: Path) -> None:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            model.eval(),
            (example,),
            path,
            input_names=["picture"],
            dynamic_axes={"picture": free_axes},
            opset_version=17,
            dynamo=False,  # the newer exporter writes the paths of source files into the model
        )


def export_quantised(model: nn.Module, example: Tensor, free_axes: dict[int, str], path: Path) -> None:
    """Writes a network with a pruned trunk, whose blocks then multiply in 8-bit integers."""
    _write(model, example, free_axes, path)
    blocks = [node.name for node in onnx.load(path).graph.node if node.op_type == "MatMul" and "blocks" in node.name]
    # Weights of 7 bits cannot overflow on a processor without VNNI, so all processors give the same sums.
    quantize_dynamic(path, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=blocks)
    onnx.save(_with_float16_weights(onnx.load(path)), path)


def _with_float16_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Stores large weights as float16. The runtime widens them once, as it loads the file."""
    for weights in model.graph.initializer:
        values = numpy_helper.to_array(weights)
        if values.dtype == np.float32 and values.size > 10_000:
            name = weights.name
            weights.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT))
    return model
