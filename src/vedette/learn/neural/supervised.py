"""Networks that learn from labels."""

from dataclasses import dataclass
from math import ceil

import torch
from torch import Tensor, nn

from vedette.learn.neural.base import Diagnostics, NeuralClassifier, descend, set_rate
from vedette.learn.neural.layers import dense


@dataclass(repr=False, eq=False, kw_only=True)
class SupervisedClassifier(NeuralClassifier):
    learning_rate: float = 3e-3  # falls to a tenth over training
    batch_size: int = 256

    def _build(self, features: int, ramps: int, classes: int) -> nn.Module:
        network = self._layers(features, ramps, classes).to(self.device_)
        self.optimizer_ = torch.optim.Adam(network.parameters(), self.learning_rate, fused=True)
        return network

    def _layers(self, features: int, ramps: int, classes: int) -> nn.Module:
        raise NotImplementedError

    def _train(self, states: Tensor, answers: Tensor, done: float) -> Diagnostics:
        set_rate(self.optimizer_, self.learning_rate * (1 - 0.9 * done))
        right = answers.new_zeros(())
        batches = torch.split(states, self.batch_size), torch.split(answers, self.batch_size)
        for batch, truth in zip(*batches, strict=True):
            logits = self.network_[1](batch)
            loss = nn.functional.cross_entropy(logits, truth)
            descend(self.optimizer_, loss)
            right += (logits.argmax(1) == truth).sum()
        return {"accuracy": right.item() / len(answers), "loss": loss.item()}


@dataclass(repr=False, eq=False, kw_only=True)
class MLPClassifier(SupervisedClassifier):
    """Dense layers with ReLU between them."""

    hidden: tuple[int, ...] = (64, 64)

    def _layers(self, features: int, ramps: int, classes: int) -> nn.Module:
        return dense([features * ramps, *self.hidden, classes])


@dataclass(repr=False, eq=False, kw_only=True)
class CNNClassifier(SupervisedClassifier):
    """The hierarchical paper's network: a convolution along the features, a pool, a dense layer."""

    filters: int = 32
    kernel_size: int = 3
    pool: int = 4
    units: int = 512

    def _layers(self, features: int, ramps: int, classes: int) -> nn.Module:
        return nn.Sequential(
            _RampsAsChannels(-features % self.pool),
            nn.Conv1d(ramps, self.filters, self.kernel_size, padding="same"),
            nn.MaxPool1d(self.pool),
            nn.ReLU(),
            dense([self.filters * ceil(features / self.pool), self.units, classes]),
        )


@dataclass(repr=False, eq=False, kw_only=True)
class LSTMClassifier(SupervisedClassifier):
    """Reads a row as a sequence, a few features at each step."""

    units: int = 64
    length: int = 8  # of the sequence

    def _layers(self, features: int, ramps: int, classes: int) -> nn.Module:
        reader = _Reader(features, ramps, min(features, self.length), self.units)
        return nn.Sequential(reader, nn.Linear(self.units, classes))


class _RampsAsChannels(nn.Module):
    def __init__(self, padding: int) -> None:
        super().__init__()
        self.padding = padding

    def forward(self, ramps: Tensor) -> Tensor:
        return nn.functional.pad(ramps.transpose(1, 2), (0, self.padding))


class _Reader(nn.Module):
    def __init__(self, features: int, ramps: int, length: int, units: int) -> None:
        super().__init__()
        self.padding, self.shape = -features % length, (-1, length, ceil(features / length) * ramps)
        self.lstm = nn.LSTM(self.shape[2], units, batch_first=True)

    def forward(self, ramps: Tensor) -> Tensor:
        steps = nn.functional.pad(ramps, (0, 0, 0, self.padding)).reshape(self.shape)
        outputs: Tensor = self.lstm(steps)[0]
        return outputs.mean(1)
