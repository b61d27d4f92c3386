"""Writes the trained networks as ONNX files."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from likecase.mammo.networks import Floats
from likecase.training.models import Encoder

COMPONENTS = 48


class ProjectedEncoder(nn.Module):
    """The encoder as it ships: its features projected to a look, and the logits of mass and non_breast.

    A look is the predicted shape and margin, with the main components of whatever else the features hold.
    """

    def __init__(self, encoder: Encoder, pictures: Floats) -> None:
        super().__init__()
        self.encoder = encoder.eval()
        with torch.no_grad():
            outputs = [encoder(batch) for batch in torch.from_numpy(pictures).split(32)]
        features, logits = (torch.cat([output[part] for output in outputs]) for part in (0, 1))
        self.features_mean, self.traits_mean = features.mean(0), logits[:, 2:].mean(0)
        _, spread, axes = torch.linalg.svd(features - self.features_mean, full_matrices=False)
        # Half whitened, so that the first component, which is mass-likeness again, does not rule the rest.
        self.axes = axes[:COMPONENTS].T / (spread[:COMPONENTS] + 1e-6).sqrt()
        self.axes /= ((features - self.features_mean) @ self.axes).norm(dim=1).mean()
        self.traits_scale = 1 / (logits[:, 2:] - self.traits_mean).norm(dim=1).mean()

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        features, logits, _ = self.encoder(picture)
        traits = (logits[:, 2:] - self.traits_mean) * self.traits_scale
        return torch.cat([traits, (features - self.features_mean) @ self.axes], 1), logits[:, :2]


def export(model: nn.Module, example: Tensor, free_axes: dict[int, str], path: Path) -> None:
    """Writes a network whose one input, "picture", is shaped like `example` but for the free axes."""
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
