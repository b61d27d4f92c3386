"""The training loop."""

import math
from collections.abc import Callable, Iterator

import torch

from likecase.training.models import Classifier, Encoder, Proposer
from likecase.training.nodules.model import Member
from likecase.training.samples import Batch

LEARNING_RATE = 2.5e-4


def fit(
    model: Classifier | Encoder | Proposer | Member,
    draw: Callable[[], Batch],
    steps: int,
    learning_rate: float = LEARNING_RATE,
) -> Iterator[float]:
    """Trains with AdamW on a cosine schedule, and yields each step's loss."""
    model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(model.parameters(), learning_rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / 60) * (1 + math.cos(math.pi * step / steps)) / 2
    )
    # bfloat16 is several times quicker where the processor has it, and many times slower where not.
    use_bfloat16 = torch.cpu._is_avx512_bf16_supported()
    for _ in range(steps):
        model.train()
        batch = {name: torch.from_numpy(values) for name, values in draw().items()}
        with torch.autocast("cpu", torch.bfloat16, enabled=use_bfloat16):
            loss = model.loss(batch)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        yield loss.item()
    model.eval()
