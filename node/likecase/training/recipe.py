"""The whole training: the proposer first, so that its false marks can teach the encoder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download

from likecase.errors import UnusableError
from likecase.mammo import proposals
from likecase.mammo.networks import PROPOSER_MM
from likecase.mammo.patches import resized
from likecase.operations.labelled import by_image
from likecase.tables.rows import RegionRow
from likecase.training import films as film_scale
from likecase.training.export import Described, export
from likecase.training.films import Film
from likecase.training.fitting import fit
from likecase.training.models import Encoder, Proposer
from likecase.training.samples import Samples, Spot

PRETRAINED = "timm/convnext_pico.d1_in1k"
SPOTS_MINED = 14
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
    films = [Film.of(mammogram, regions) for mammogram, regions in by_image(rows)]

    yield from fit(proposer, Samples(films, rng).for_proposer, proposer_steps)
    export(proposer, out / "proposer.onnx")

    samples = Samples(films, rng, [spot for film in films for spot in _false_marks(proposer, film)])
    yield from fit(encoder, samples.for_encoder, encoder_steps)
    batches = (samples.for_encoder() for _ in range(min(encoder_steps, BATCHES_FOR_COMPONENTS)))
    tissue = np.concatenate([batch["picture"][batch["foreign"] == 0] for batch in batches])
    export(Described(encoder, tissue), out / "encoder.onnx")


def _false_marks(proposer: Proposer, film: Film) -> list[Spot]:
    height, width = np.array(film.pixels.shape) * film_scale.MM / PROPOSER_MM
    pixels = resized(film.pixels, width, height)
    with torch.no_grad():
        maps = proposer(torch.from_numpy(proposals.padded(pixels)))[0].contiguous().numpy()
    return [(film, box) for box, _ in proposals.spots(maps, pixels, SPOTS_MINED) if film.clear_at(box.centre)]
