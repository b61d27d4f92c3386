"""The region networks as they ship: their many features projected to a short embedding."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from likecase.mammo.networks import Floats
from likecase.mammo.training_set import COMPONENTS
from likecase.training.models import Classifier, Encoder


@dataclass(frozen=True)
class Projection:
    """An embedding of two equal parts: the logits of the traits, and the features' principal components."""

    features_mean: Tensor
    axes: Tensor
    traits_mean: Tensor
    traits_scale: Tensor

    @classmethod
    def fit(cls, features: Tensor, traits: Tensor) -> Self:
        features_mean, traits_mean = features.mean(0), traits.mean(0)
        _, spread, axes = torch.linalg.svd(features - features_mean, full_matrices=False)
        # Half whitened, so that the first component, which repeats a logit, does not rule the rest.
        axes = axes[:COMPONENTS].T / (spread[:COMPONENTS] + 1e-6).sqrt()
        axes /= ((features - features_mean) @ axes).norm(dim=1).mean()
        return cls(features_mean, axes, traits_mean, 1 / (traits - traits_mean).norm(dim=1).mean())

    def __call__(self, features: Tensor, traits: Tensor) -> Tensor:
        parts = (traits - self.traits_mean) * self.traits_scale, (features - self.features_mean) @ self.axes
        return torch.cat(parts, 1)


class ProjectedEncoder(nn.Module):
    """Gives an embedding, and the logits of mass, not breast tissue and malignant."""

    def __init__(self, encoder: Encoder, tissue: Floats) -> None:
        super().__init__()
        self.encoder = encoder
        features, logits = _outputs(encoder, tissue)
        self.projection = Projection.fit(features, logits[:, 2:])

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        features, logits, _ = self.encoder(picture)
        return self.projection(features, logits[:, 2:]), logits[:, [0, 1, -1]]


class ProjectedClassifier(nn.Module):
    """Gives an embedding that is fitted to masses alone, and the logits of mass and malignant."""

    def __init__(self, classifier: Classifier, masses: Floats) -> None:
        super().__init__()
        self.classifier = classifier
        features, logits = _outputs(classifier, masses)
        self.projection = Projection.fit(features, logits[:, 1:-1])

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        features, logits = self.classifier(picture)
        return self.projection(features, logits[:, 1:-1]), logits[:, [0, -1]]


def _outputs(network: Encoder | Classifier, pictures: Floats) -> tuple[Tensor, Tensor]:
    """The network's features and logits for all the pictures."""
    with torch.no_grad():
        outputs = [network.eval()(batch) for batch in torch.from_numpy(pictures).split(32)]
    return torch.cat([output[0] for output in outputs]), torch.cat([output[1] for output in outputs])
