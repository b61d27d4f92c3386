"""Trains the mammography networks: the proposer first, so that its false marks can teach the other two."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from likecase.errors import UnusableError
from likecase.inference import load_network
from likecase.kinds.mammography.labelled import by_image
from likecase.kinds.mammography.rows import RegionRow
from likecase.mammo import proposals
from likecase.mammo.encoder import ENCODER_VIEWS, pictures
from likecase.mammo.networks import CLASSIFIER_CONTEXT, PROPOSER_MM, WEIGHTS
from likecase.mammo.patches import resized
from likecase.mammo.training_set import SIGNATURES, signatures
from likecase.training import images as image_scale
from likecase.training.export import export_quantised
from likecase.training.fitting import fit
from likecase.training.images import TrainingImage
from likecase.training.models import Classifier, Encoder, Proposer, Trunk, imagenet_weights
from likecase.training.projection import ProjectedClassifier, ProjectedEncoder
from likecase.training.pruning import pruned
from likecase.training.samples import Batch, Location, Sampler

CANDIDATES_MINED = 14
BATCHES_FITTED = 60
ENHANCED_SHARE = 0.3


@dataclass(frozen=True)
class Steps:
    """How long each network trains. With 0 steps, the shipped one is kept."""

    proposer: int
    encoder: int
    classifier: int


def train(rows: Sequence[RegionRow], out: Path, pretrained: Path | None, steps: Steps, seed: int) -> Iterator[float]:
    """Writes each network that has steps to `out`, and yields each step's loss on the way."""
    if {row.label for row in rows} != {"mass", "normal"}:
        raise UnusableError("training needs both masses and normals")
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    images = [TrainingImage.of(mammogram, regions) for mammogram, regions in by_image(rows)]
    proposer = (out if steps.proposer else WEIGHTS) / "proposer.onnx"
    trunk = Trunk()
    if steps.proposer or steps.classifier:
        trunk.start_from(pretrained or imagenet_weights())
    if steps.proposer:
        yield from _train_proposer(Sampler(images, rng), trunk, steps.proposer, proposer)
    marks = _false_marks(proposer, images)
    if steps.encoder:
        yield from _train_encoder(Sampler(images, rng, marks), pretrained, steps.encoder, out / "encoder.onnx")
        write_signatures(rows, out)
    if steps.classifier:
        # The proposer's trunk knows masses, but has never seen their pathology.
        sampler = Sampler(images, rng, marks, CLASSIFIER_CONTEXT, ENHANCED_SHARE)
        yield from _train_classifier(sampler, trunk, steps.classifier, out / "classifier.onnx")


def _train_proposer(sampler: Sampler, trunk: Trunk, steps: int, path: Path) -> Iterator[float]:
    """Trains `trunk` in place, and writes the proposer with a pruned copy of it."""
    proposer = Proposer()
    proposer.trunk = trunk
    yield from fit(proposer, sampler.for_proposer, steps)
    crops = _drawn(sampler.for_proposer, steps)["picture"]
    proposer.trunk = pruned(trunk, crops)
    export_quantised(proposer, torch.from_numpy(crops[:1]), {2: "height", 3: "width"}, path)


def _train_encoder(sampler: Sampler, pretrained: Path | None, steps: int, path: Path) -> Iterator[float]:
    encoder = Encoder()
    encoder.trunk.start_from(pretrained or imagenet_weights())
    yield from fit(encoder, sampler.for_encoder, steps)
    drawn = _drawn(sampler.for_encoder, steps)
    projected = ProjectedEncoder(encoder, drawn["picture"][drawn["non_breast"] == 0])
    encoder.trunk = pruned(encoder.trunk, drawn["picture"])
    export_quantised(projected, torch.from_numpy(drawn["picture"][:2]), {0: "count"}, path)


def _train_classifier(sampler: Sampler, trunk: Trunk, steps: int, path: Path) -> Iterator[float]:
    classifier = Classifier()
    classifier.trunk.load_state_dict(trunk.state_dict())
    yield from fit(classifier, sampler.for_classifier, steps)
    drawn = _drawn(sampler.for_classifier, steps)
    projected = ProjectedClassifier(classifier, drawn["picture"][drawn["mass"] == 1])
    classifier.trunk = pruned(classifier.trunk, drawn["picture"])
    export_quantised(projected, torch.from_numpy(drawn["picture"][:2]), {0: "count"}, path)


def _drawn(draw: Callable[[], Batch], steps: int) -> Batch:
    """Fresh batches as one, to fit a trained network's projection and pruning on."""
    batches = [draw() for _ in range(min(steps, BATCHES_FITTED))]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def write_signatures(rows: Sequence[RegionRow], out: Path) -> None:
    """Writes what the encoder in `out` makes of each training mass, so that a node can recognise them."""
    network, embeddings = load_network(out / "encoder.onnx"), []
    for mammogram, masses in by_image([row for row in rows if row.label == "mass"]):
        for mass in masses:
            views = pictures(mammogram.patch(mass.box), ENCODER_VIEWS)
            embeddings.append(network.run(None, {"picture": views})[0].mean(0))
    np.save(out / SIGNATURES, signatures(np.array(embeddings)).astype(np.float16))


def _false_marks(proposer: Path, images: Sequence[TrainingImage]) -> list[Location]:
    """The proposer's strongest candidates that are no mass."""
    network, marks = load_network(proposer), []
    for image in images:
        height, width = np.array(image.pixels.shape) * image_scale.MM / PROPOSER_MM
        pixels = resized(image.pixels, width, height)
        ((maps,),) = network.run(None, {"picture": proposals.padded(pixels)})
        found = proposals.candidates(maps, pixels, CANDIDATES_MINED)
        marks += [(image, box) for box, _ in found if image.is_far_from_masses(box.centre)]
    return marks
