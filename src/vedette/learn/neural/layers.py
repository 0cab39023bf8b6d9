"""Pieces that the networks share."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier
from torch import Tensor, nn

from vedette.learn.splits import subsample

_FITTING_ROWS = 20_000


class Ramps(nn.Module):
    """Scales each feature to between 0 and 1 along several ramps: (rows, features, ramps).

    The first ramp spans the feature's range on a logarithmic scale. The others are steps where an
    entropy tree would split it, since a network cannot otherwise tell a window of 251 bytes from
    one of 255 in a column that runs to 65,535. With no steps, this is plain 0-1 scaling.
    """

    starts: Tensor
    slopes: Tensor

    def __init__(self, rows: NDArray[Any], classes: NDArray[Any], steps: int, seed: int) -> None:
        super().__init__()
        self.logarithmic = steps > 0
        starts = np.zeros((rows.shape[1], 1 + steps), np.float32)
        ends = starts.copy()
        sample = subsample(classes, _FITTING_ROWS, seed)
        for place, values in enumerate(self._compress(torch.tensor(rows[sample])).numpy().T):
            spans = [(values.min(), values.max()), *_splits(values, classes[sample], steps)]
            starts[place, : len(spans)], ends[place, : len(spans)] = np.transpose(spans)
        widths = ends - starts
        slopes = np.divide(1, widths, out=np.zeros_like(widths), where=widths > 1e-30)
        self.register_buffer("starts", torch.tensor(starts))
        self.register_buffer("slopes", torch.tensor(slopes))

    def forward(self, rows: Tensor) -> Tensor:
        return (self._compress(rows).unsqueeze(2) - self.starts).mul_(self.slopes).clamp_(0, 1)

    def _compress(self, rows: Tensor) -> Tensor:
        return rows.sign() * (rows.abs() + 1).log() if self.logarithmic else rows


class FirstRamp(nn.Module):
    """Keeps only each feature's scaled value."""

    def forward(self, ramps: Tensor) -> Tensor:
        return ramps[:, :, :1].contiguous()


class Attention(nn.Module):
    """Weighs each row's features against each other. It starts by weighing them equally."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.features, self.scores = features, nn.Linear(features, features)
        nn.init.zeros_(self.scores.weight)
        nn.init.zeros_(self.scores.bias)

    def forward(self, ramps: Tensor) -> Tensor:
        weights: Tensor = self.scores(ramps[:, :, 0]).softmax(1) * self.features
        return ramps * weights.unsqueeze(2)


def dense(sizes: Sequence[int]) -> nn.Sequential:
    """Dense layers from the first size to the last, with ReLU between them."""
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _splits(values: NDArray[Any], classes: NDArray[Any], count: int) -> list[tuple[float, float]]:
    """The gaps between neighbouring values at which a tree on this one feature splits."""
    seen, ranks = np.unique(values, return_inverse=True)
    if not count or len(seen) <= 2:
        return []
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=count + 1)
    nodes = tree.fit(ranks[:, None], classes).tree_
    below = np.sort(nodes.threshold[nodes.feature == 0]).astype(int)
    return list(zip(seen[below], seen[below + 1], strict=True))
