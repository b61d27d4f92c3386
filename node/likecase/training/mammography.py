"""The whole training: the proposer first, so that its false marks can teach the encoder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download

from likecase.errors import UnusableError
from likecase.kinds.mammography.labelled import by_image
from likecase.kinds.mammography.rows import RegionRow
from likecase.mammo import proposals
from likecase.mammo.networks import ENCODER_SIZE, PROPOSER_MM
from likecase.mammo.patches import resized
from likecase.training import images as image_scale
from likecase.training.export import ProjectedEncoder, export
from likecase.training.fitting import fit
from likecase.training.images import TrainingImage
from likecase.training.models import Encoder, Proposer
from likecase.training.samples import Location, Sampler

PRETRAINED = "timm/convnext_pico.d1_in1k"
CANDIDATES_MINED = 14
BATCHES_FOR_COMPONENTS = 60


def train(
    rows: Sequence[RegionRow], out: Path, pretrained: Path | None, proposer_steps: int, encoder_steps: int, seed: int
) -> Iterator[float]:
    """Writes both networks to `out`, and yields each step's loss on the way."""
    if {row.label for row in rows} != {"mass", "normal"}:
        raise UnusableError("training needs both masses and normals")
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    proposer, encoder = Proposer(), Encoder()
    pretrained = pretrained or Path(hf_hub_download(PRETRAINED, "model.safetensors"))
    proposer.trunk.start_from(pretrained)
    encoder.trunk.start_from(pretrained)
    images = [TrainingImage.of(mammogram, regions) for mammogram, regions in by_image(rows)]

    yield from fit(proposer, Sampler(images, rng).for_proposer, proposer_steps)
    export(proposer, torch.zeros(1, 1, ENCODER_SIZE, ENCODER_SIZE), {2: "height", 3: "width"}, out / "proposer.onnx")

    samples = Sampler(images, rng, [spot for image in images for spot in _false_marks(proposer, image)])
    yield from fit(encoder, samples.for_encoder, encoder_steps)
    batches = (samples.for_encoder() for _ in range(min(encoder_steps, BATCHES_FOR_COMPONENTS)))
    tissue = np.concatenate([batch["picture"][batch["non_breast"] == 0] for batch in batches])
    export(ProjectedEncoder(encoder, tissue), torch.from_numpy(tissue[:2]), {0: "count"}, out / "encoder.onnx")


def _false_marks(proposer: Proposer, image: TrainingImage) -> list[Location]:
    height, width = np.array(image.pixels.shape) * image_scale.MM / PROPOSER_MM
    pixels = resized(image.pixels, width, height)
    with torch.no_grad():
        maps = proposer(torch.from_numpy(proposals.padded(pixels)))[0].contiguous().numpy()
    return [
        (image, box)
        for box, _ in proposals.candidates(maps, pixels, CANDIDATES_MINED)
        if image.is_far_from_masses(box.centre)
    ]
