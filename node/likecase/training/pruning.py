"""Removes hidden units from a trained trunk, and refits the rest to give the same maps (He, Zhang and Sun 2017)."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from likecase.mammo.networks import Floats
from likecase.training.models import Block, Trunk

KEPT = 0.5
"""The share of each block's hidden units that stay. It moves an embedding less than another view of a region does."""
_RIDGE = 1e-4
"""A share of the units' mean variance. It keeps units that hardly ever fire from getting large weights."""


class PrunedBlock(nn.Module):
    """A ConvNeXt block with its 1 x 1 convolutions as matrix products, which the runtime can quantise."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.conv_dw, self.norm = block.conv_dw, nn.LayerNorm(len(block.gamma), block.norm.eps)
        self.norm.load_state_dict(block.norm.state_dict())
        weights = block.mlp.state_dict()
        self.wide = nn.ParameterList([weights["fc1.weight"].flatten(1).T.contiguous(), weights["fc1.bias"]])
        self.narrow = nn.ParameterList()

    def hidden(self, x: Tensor) -> Tensor:
        return functional.gelu(self.norm(self.conv_dw(x).permute(0, 2, 3, 1)) @ self.wide[0] + self.wide[1])

    def forward(self, x: Tensor) -> Tensor:
        return x + (self.hidden(x) @ self.narrow[0] + self.narrow[1]).permute(0, 3, 1, 2)

    def fit(self, inputs: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
        """Choose the hidden units that stay, and weight them so that batches of inputs give their targets."""
        units, width = len(self.wide[1]), len(self.norm.weight)
        products, sums = torch.zeros(units, units + width).double(), torch.zeros(units + width).double()
        cells = 0
        for x, target in zip(inputs, targets, strict=True):
            rows = torch.cat([self.hidden(x), (target - x).permute(0, 2, 3, 1)], 3).flatten(0, 2)
            products += rows[:, :units].T @ rows
            sums += rows.sum(0)
            cells += len(rows)
        means = sums / cells
        covariance = products / cells - means[:units, None] * means
        covariance.diagonal().add_(_RIDGE * covariance.diagonal().mean() + 1e-12)
        kept = _most_telling(covariance, round(KEPT * units))
        weights = torch.linalg.solve(covariance[kept][:, kept], covariance[kept, units:])
        self.wide = nn.ParameterList([self.wide[0][:, kept].contiguous(), self.wide[1][kept]])
        self.narrow = nn.ParameterList([weights.float().contiguous(), (means[units:] - means[kept] @ weights).float()])


@torch.no_grad()
def pruned(trunk: Trunk, pictures: Floats) -> Trunk:
    """A copy of the trunk with fewer hidden units, chosen on these pictures.

    Each block is fitted to the whole trunk's maps at its depth, so it also makes up for what the earlier ones lost.
    """
    trunk = copy.deepcopy(trunk).eval()
    whole = ours = [trunk.stem(batch) for batch in torch.from_numpy(pictures).split(8)]
    for stage in trunk.stages:
        halve, blocks = stage.children()
        whole, ours = [halve(x) for x in whole], [halve(x) for x in ours]
        for name, block in list(blocks.named_children()):
            assert isinstance(block, Block)
            whole, smaller = [block(x) for x in whole], PrunedBlock(block)
            smaller.fit(ours, whole)
            ours = [smaller(x) for x in ours]
            setattr(blocks, name, smaller)
    return trunk


def _most_telling(covariance: Tensor, count: int) -> list[int]:
    """The units that explain the targets best, by forward selection. The columns are the units, then the targets."""
    units = len(covariance)
    # What the chosen units leave unexplained, kept up to date as in a pivoted Cholesky decomposition.
    variances, with_targets = covariance.diagonal().clone(), covariance[:, units:].clone()
    factors = covariance.new_zeros(count, units)
    chosen: list[int] = []
    for step in range(count):
        gains = with_targets.norm(dim=1).square() / variances
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        spread = variances[best].sqrt()
        factors[step] = (covariance[best, :units] - factors[:step, best] @ factors[:step]) / spread
        with_targets.addr_(factors[step], with_targets[best] / spread, alpha=-1)
        variances -= factors[step].square()
    return sorted(chosen)
