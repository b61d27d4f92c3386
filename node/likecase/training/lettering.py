"""Trains the lettering detector.

python -m likecase.training.lettering REGIONS.csv NODULES.csv detector.onnx [--font FILE]...
"""

import csv
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import cv2
import matplotlib
import numpy as np
import torch
import typer
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from likecase.dicom.pixels import read_picture
from likecase.dicom.reading.volumes import read_volume
from likecase.lettering.detector import Grey, network_input
from likecase.mammo.patches import Mammogram
from likecase.training import lettering_samples as samples
from likecase.training.export import export

BATCH, STRIDE = 32, 16
REPEATED = 8
"""How many of a batch are hard samples of earlier batches, turned or mirrored."""
_BUNDLED_FONTS = ("DejaVuSans", "DejaVuSerif", "STIXGeneral", "cmtt", "cmss")

Sample = tuple[Grey, samples.Floats]


def detector() -> nn.Sequential:
    """A fully convolutional network that gives a logit for each cell of `STRIDE` pixels."""
    layers: list[nn.Module] = []
    before = 3
    for width, side, stride in ((16, 5, 2), (32, 3, 2), (32, 3, 1), (48, 3, 2), (48, 3, 1), (64, 3, 2), (64, 3, 1)):
        layers += [nn.Conv2d(before, width, side, stride, side // 2, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
        before = width
    return nn.Sequential(*layers, nn.Conv2d(before, 1, 1))


def fit(rng: Generator, model: nn.Module, draw: Callable[[], Sample], steps: int) -> Iterator[float]:
    """Trains with AdamW on a one-cycle schedule, and yields each step's loss."""
    model.train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps, pct_start=0.08)
    hard: deque[Sample] = deque((draw() for _ in range(REPEATED)), 2000)
    for _ in range(steps):
        batch = [draw() for _ in range(BATCH - REPEATED)]
        batch += [_turned(rng, hard[at]) for at in rng.integers(len(hard), size=REPEATED)]
        pictures, covers = zip(*batch, strict=True)
        inputs = torch.from_numpy(np.array([network_input(picture) for picture in pictures]))
        logits = model(inputs.contiguous(memory_format=torch.channels_last))[:, 0]
        loss = _loss(logits, torch.from_numpy(np.array([_ink_in_cells(cover) for cover in covers])))
        fresh = logits[: BATCH - REPEATED].detach().amax((1, 2)).tolist()
        hard += (
            one for one, logit in zip(batch, fresh, strict=False) if (logit < -0.5 if one[1].any() else logit > -1.5)
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        yield loss.item()
    model.eval()


def _turned(rng: Generator, sample: Sample) -> Sample:
    turns, step = int(rng.integers(4)), int(rng.choice([1, -1]))
    return np.rot90(sample[0], turns)[::step].copy(), np.rot90(sample[1], turns)[::step].copy()


def _ink_in_cells(cover: samples.Floats) -> NDArray[np.float32]:
    # The network's cell n is centred on pixel n * STRIDE.
    return np.asarray(cv2.blur(cover, (STRIDE + 1, STRIDE + 1))[::STRIDE, ::STRIDE], np.float32)


def _loss(logits: Tensor, ink: Tensor) -> Tensor:
    """Cross-entropy of the cells on and far from lettering, and of each picture's greatest logit."""
    most = ink.amax((1, 2), keepdim=True)
    on, far = ink > 0.4 * most, functional.max_pool2d(ink, 3, 1, 1) == 0
    cells = functional.binary_cross_entropy_with_logits(logits[on | far], on[on | far].float())
    return 2 * cells + functional.binary_cross_entropy_with_logits(logits.amax((1, 2)), (most > 0).flatten().float())


def sampler(rng: Generator, regions: Path, nodules: Path, fonts: Sequence[Path]) -> Callable[[], Sample]:
    """Draws samples from every third mammogram of one table and from the CT crops of another."""
    with regions.open(newline="") as one, nodules.open(newline="") as other:
        spacings = {row["image"]: (float(row["mm_per_px_x"]), float(row["mm_per_px_y"])) for row in csv.DictReader(one)}
        crops = [
            read_volume([nodules.parent / row["image"]]).voxels[0].astype(np.int16) for row in csv.DictReader(other)
        ]
    breasts = [
        Mammogram(read_picture(regions.parent / image, spacings[image])).whole_breast(0.25)[0]
        for image in list(spacings)[::3]
    ]
    bundled = sorted(Path(matplotlib.get_data_path(), "fonts", "ttf").iterdir())
    fonts = [*(font for font in bundled if font.name.startswith(_BUNDLED_FONTS) and "Display" not in font.name), *fonts]
    lines = [samples.line_of_text(rng, fonts) for _ in range(6000)]

    def draw() -> Sample:
        if (choice := rng.random()) < 0.38:
            square = samples.breast_square(rng, breasts[rng.integers(len(breasts))])
        else:
            square = samples.ct_square(rng, crops) if choice < 0.93 else samples.pattern_square(rng)
        return samples.sample(rng, square, lines[rng.integers(len(lines))] if rng.random() < 0.4 else None)

    return draw


def main(
    regions: Path,
    nodules: Path,
    out: Path,
    font: Annotated[list[Path] | None, typer.Option(help="A font besides matplotlib's.")] = None,
    steps: int = 16_000,
    seed: int = 0,
) -> None:
    torch.manual_seed(seed)
    model = detector()
    rng = np.random.default_rng(seed)
    draw = sampler(rng, regions, nodules, font or [])
    losses = []
    for step, loss in enumerate(fit(rng, model, draw, steps), 1):
        losses.append(loss)
        if step % 250 == 0:
            typer.echo(f"step {step}: loss {np.mean(losses[-250:]):.3f}")
    export(model, torch.zeros(1, 3, samples.SIDE, samples.SIDE), {2: "height", 3: "width"}, out)


if __name__ == "__main__":
    typer.run(main)
