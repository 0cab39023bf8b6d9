"""What the two policies' networks share."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """On one thread, which is fastest for networks this small and gives the same result twice."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


class Scaling(nn.Module):
    """Logarithms, standardised. No window feature is negative."""

    centre: Tensor
    slope: Tensor

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        logs = rows.relu().log1p()
        self.register_buffer("centre", logs.mean(0))
        self.register_buffer("slope", 1 / logs.std(0, correction=0).clamp(min=0.05))

    def forward(self, rows: Tensor) -> Tensor:
        return ((rows.relu() + 1).log() - self.centre) * self.slope
