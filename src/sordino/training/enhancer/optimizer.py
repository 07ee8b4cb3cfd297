"""Muon (Jordan et al. 2024) for matrices and Adam for the rest.

Weights of one shape are updated together and the rate is a tensor, so a step is few kernels and a GPU can replay it.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

_WEIGHT_DECAY = 0.02
_LARGEST_GRADIENT = 3.0


def orthogonalize(matrices: Tensor) -> Tensor:
    """(..., rows, columns) with their singular values brought near 1, by Newton-Schulz iteration."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalize(matrices.mT).mT
    x = matrices.flatten(0, -3)
    x = x / (x.square().sum((1, 2), keepdim=True).sqrt() + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.reshape(matrices.shape)


class _Group(nn.Module):
    mean: Tensor
    mean_square: Tensor

    def __init__(self, members: list[int], shape: torch.Size, is_matrix: bool) -> None:
        super().__init__()
        self.members, self.is_matrix = members, is_matrix
        self.register_buffer("mean", torch.zeros(len(members), *shape))
        if not is_matrix:
            self.register_buffer("mean_square", torch.zeros_like(self.mean))

    def forward(self, gradients: Tensor, weights: Tensor) -> Tensor:
        """The direction to step against."""
        self.mean.lerp_(gradients, 0.05)
        if not self.is_matrix:
            return self.mean / (self.mean_square.lerp_(gradients.square(), 0.01).sqrt() + 1e-9)
        size_of_adams_step = 0.2 * max(gradients.shape[-2:]) ** 0.5
        direction = orthogonalize(gradients.lerp(self.mean, 0.95))
        return torch.add(_WEIGHT_DECAY * weights, direction, alpha=size_of_adams_step)


class Optimizer(nn.Module):
    """Its state is its buffers, so it moves and saves as any module does."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        members = defaultdict(list)
        for index, (name, weights) in enumerate(network.named_parameters()):
            members[weights.shape, weights.ndim > 1 and "bias" not in name].append(index)
        self.groups = nn.ModuleList(_Group(indices, *kind) for kind, indices in members.items())

    @torch.no_grad()
    def forward(self, weights: Sequence[Tensor], gradients: Sequence[Tensor], rate: Tensor) -> None:
        """Both sequences follow `network.parameters()`. A gradient that is not finite counts as zero."""
        scale = (_LARGEST_GRADIENT / torch.nn.utils.get_total_norm(gradients)).clamp(max=1)
        for group in self.groups:
            assert isinstance(group, _Group)
            members = [weights[index] for index in group.members]
            clipped = (torch.stack([gradients[index] for index in group.members]) * scale).nan_to_num(0, 0, 0)
            torch._foreach_sub_(members, (rate * group(clipped, torch.stack(members))).contiguous().unbind())
