"""Trains the mammography networks: the proposer first, so that its false marks can teach the other two."""

from collections.abc import Iterator, Sequence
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
from likecase.mammo.networks import CLASSIFIER_CONTEXT, ENCODER_SIZE, PROPOSER_MM, WEIGHTS
from likecase.mammo.patches import resized
from likecase.mammo.training_set import SIGNATURES, signatures
from likecase.training import images as image_scale
from likecase.training.export import export, export_quantised
from likecase.training.fitting import fit
from likecase.training.images import TrainingImage
from likecase.training.models import Classifier, Encoder, Proposer, imagenet_weights
from likecase.training.projection import ProjectedClassifier, ProjectedEncoder
from likecase.training.samples import Location, Sampler

CANDIDATES_MINED = 14
BATCHES_FOR_COMPONENTS = 60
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
    if steps.proposer:
        yield from _train_proposer(Sampler(images, rng), pretrained, steps.proposer, proposer)
    marks = _false_marks(proposer, images)
    if steps.encoder:
        yield from _train_encoder(Sampler(images, rng, marks), pretrained, steps.encoder, out / "encoder.onnx")
        write_signatures(rows, out)
    if steps.classifier:
        sampler = Sampler(images, rng, marks, CLASSIFIER_CONTEXT, ENHANCED_SHARE)
        yield from _train_classifier(sampler, proposer, steps.classifier, out / "classifier.onnx")


def _train_proposer(sampler: Sampler, pretrained: Path | None, steps: int, path: Path) -> Iterator[float]:
    proposer = Proposer()
    proposer.trunk.start_from(pretrained or imagenet_weights())
    yield from fit(proposer, sampler.for_proposer, steps)
    export(proposer, torch.zeros(1, 1, ENCODER_SIZE, ENCODER_SIZE), {2: "height", 3: "width"}, path)


def _train_encoder(sampler: Sampler, pretrained: Path | None, steps: int, path: Path) -> Iterator[float]:
    encoder = Encoder()
    encoder.trunk.start_from(pretrained or imagenet_weights())
    yield from fit(encoder, sampler.for_encoder, steps)
    batches = (sampler.for_encoder() for _ in range(min(steps, BATCHES_FOR_COMPONENTS)))
    tissue = np.concatenate([batch["picture"][batch["non_breast"] == 0] for batch in batches])
    export(ProjectedEncoder(encoder, tissue), torch.from_numpy(tissue[:2]), {0: "count"}, path)


def _train_classifier(sampler: Sampler, proposer: Path, steps: int, path: Path) -> Iterator[float]:
    """Trains on from the proposer's trunk, which knows masses but has never seen their pathology."""
    classifier = Classifier()
    classifier.trunk.start_from_proposer(proposer)
    yield from fit(classifier, sampler.for_classifier, steps)
    batches = (sampler.for_classifier() for _ in range(min(steps, BATCHES_FOR_COMPONENTS)))
    masses = np.concatenate([batch["picture"][batch["mass"] == 1] for batch in batches])
    export_quantised(ProjectedClassifier(classifier, masses), torch.from_numpy(masses[:2]), {0: "count"}, path)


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
