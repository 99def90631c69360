"""Muon (Jordan and others, 2024) for weight matrices, and AdamW for the other parameters.

PyTorch's own Muon takes no convolution kernels, and its learning rate cannot change inside a CUDA graph.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
NEWTON_SCHULZ_STEPS = 5
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
ADAM_UPDATE_RMS = 0.2  # Muon's updates are scaled to this, so that one learning rate serves both.
MIN_MATRIX_ROWS = 16  # Output heads have fewer rows, and are left to AdamW.


def orthogonalize(matrix: Tensor) -> Tensor:
    """Brings every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    matrix = (matrix / (matrix.norm() + 1e-12)).bfloat16()
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix


class Muon:
    """The caller changes `learning_rate` in place. Only the matrices decay."""

    def __init__(
        self, parameters: Sequence[nn.Parameter], learning_rate: Tensor, weight_decay: float
    ) -> None:
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.momenta = {
            weight: torch.zeros_like(weight)
            for weight in parameters
            if weight.ndim > 1 and len(weight) >= MIN_MATRIX_ROWS
        }
        others = [parameter for parameter in parameters if parameter not in self.momenta]
        self.adam = torch.optim.AdamW(
            others, learning_rate, (0.9, 0.99), weight_decay=0, fused=True, capturable=learning_rate.is_cuda
        )

    @torch.no_grad()
    def step(self) -> None:
        self.adam.step()
        for weight, momentum in self.momenta.items():
            assert weight.grad is not None
            momentum.lerp_(weight.grad, 1 - MOMENTUM)
            direction = orthogonalize(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
            scale = ADAM_UPDATE_RMS * max(direction.shape) ** 0.5
            update = torch.add(self.weight_decay * weight, direction.reshape_as(weight), alpha=scale)
            weight.addcmul_(update, self.learning_rate, value=-1)
