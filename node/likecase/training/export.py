"""Writes the trained networks as ONNX files."""

import copy
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn
from torch.nn import functional

from likecase.training.models import Block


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
    """Writes a network whose blocks multiply in 8-bit integers, which saves a quarter of the time."""
    model = copy.deepcopy(model)
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, Block):
                setattr(parent, name, _MatrixBlock(child))
    _write(model, example, free_axes, path)
    blocks = [node.name for node in onnx.load(path).graph.node if node.op_type == "MatMul" and "blocks" in node.name]
    # Weights of 7 bits cannot overflow on a processor without VNNI, so all processors give the same sums.
    quantize_dynamic(path, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=blocks)
    onnx.save(_with_float16_weights(onnx.load(path)), path)


class _MatrixBlock(nn.Module):
    """A ConvNeXt block with its 1 x 1 convolutions as matrix products, which the runtime can quantise."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.conv_dw, self.norm = block.conv_dw, nn.LayerNorm(len(block.gamma), block.norm.eps)
        self.norm.load_state_dict(block.norm.state_dict())
        weights, gamma = block.mlp.state_dict(), block.gamma.detach()
        self.wide = nn.ParameterList([weights["fc1.weight"].flatten(1).T.contiguous(), weights["fc1.bias"]])
        self.narrow = nn.ParameterList([weights["fc2.weight"].flatten(1).T * gamma, weights["fc2.bias"] * gamma])

    def forward(self, x: Tensor) -> Tensor:
        hidden = functional.gelu(self.norm(self.conv_dw(x).permute(0, 2, 3, 1)) @ self.wide[0] + self.wide[1])
        return x + (hidden @ self.narrow[0] + self.narrow[1]).permute(0, 3, 1, 2)


def _with_float16_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Stores large weights as float16. The runtime widens them once, as it loads the file."""
    for weights in model.graph.initializer:
        values = numpy_helper.to_array(weights)
        if values.dtype == np.float32 and values.size > 10_000:
            name = weights.name
            weights.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT))
    return model
