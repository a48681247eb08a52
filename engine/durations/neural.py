"""The paper's networks: three dense layers, and recurrent ones over 30-minute steps."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.metrics import roc_auc_score

from windthrow.engine.durations.classes import frequencies
from windthrow.engine.durations.features import Seen
from windthrow.engine.durations.network import spread_of
from windthrow.engine.errors import MissingExtraError
from windthrow.engine.models.rows import Array

try:
    import torch
except ImportError:
    raise MissingExtraError("A neural duration model", "torch") from None

if TYPE_CHECKING:
    from windthrow.engine.durations.boosted import Labelled

_HIDDEN, _DENSE, _DROPOUT = 24, (64, 32), 0.3
_EPOCHS, _PATIENCE, _RATE = 100, 6, 2e-3
_BATCHES_AN_EPOCH, _MIN_BATCHES = 100, 10
_SMOTE_NEIGHBOURS = 5


class _Layers(torch.nn.Module):
    """`kind` is dense, bilstm, lstm or gru. Two recurrent layers lead into three dense ones."""

    def __init__(self, kind: str, width: int, outputs: int) -> None:
        super().__init__()
        self.recurrent = torch.nn.ModuleList()
        cell, both = torch.nn.GRU if kind == "gru" else torch.nn.LSTM, kind == "bilstm"
        for _ in range(0 if kind == "dense" else 2):
            self.recurrent.append(cell(width, _HIDDEN, batch_first=True, bidirectional=both))
            width = _HIDDEN * (1 + both)
        sizes = pairwise([width, *_DENSE, outputs])
        self.dense = torch.nn.ModuleList(torch.nn.Linear(*size) for size in sizes)

    def forward(self, x: Any, random: Any = None) -> Any:
        """Fits run on threads, so dropout draws from `random` and not from the global state."""

        def dropped(values: Any) -> Any:
            if random is None:
                return values
            return values * (torch.rand(values.shape, generator=random) > _DROPOUT) / (1 - _DROPOUT)

        for layer in self.recurrent:
            x = dropped(layer(x)[0])
        x = x.mean(dim=1)
        for layer in self.dense[:-1]:
            x = dropped(layer(x).relu())
        return self.dense[-1](x)


@dataclass(frozen=True)
class Neural:
    """`weights` also holds `spread`, by which the inputs are standardised."""

    kind: str
    weights: dict[str, Array]

    @classmethod
    def fit(cls, kind: str, training: "Labelled", validation: "Labelled", classes: int) -> Self:
        """Two classes are balanced by SMOTE. The epoch that validates best is kept."""
        x, labels = _sequences(training[0], kind), training[1]
        spread = spread_of(x[:: x[..., 0].size // 50_000 + 1].reshape(-1, x.shape[-1]))
        x, held = _scaled(x, spread), _scaled(_sequences(validation[0], kind), spread)
        if classes == 2:
            x, labels = _balanced(x, labels)
        random = torch.Generator().manual_seed(0)
        layers = _initial(kind, x.shape[-1], frequencies(labels, classes), random)
        optimiser = torch.optim.AdamW(layers.parameters(), _RATE, weight_decay=0.1, fused=True)
        size = 256 if kind == "dense" else 64
        inputs, targets = torch.from_numpy(x), torch.from_numpy(labels.astype(np.int64))
        best, lowest, stale = {}, np.inf, 0
        torch.set_num_threads(1)  # Batches are too small to share out.
        for _ in range(_EPOCHS):
            batches = int(np.clip(len(x) // size, _MIN_BATCHES, _BATCHES_AN_EPOCH))
            for rows in torch.randint(len(x), (batches, size), generator=random):
                optimiser.zero_grad()
                _loss(layers(inputs[rows], random), targets[rows]).backward()
                optimiser.step()
            if (error := _error(_logits(layers, held), validation[1])) < lowest:
                best = {name: w.numpy().copy() for name, w in layers.state_dict().items()}
                lowest, stale = error, 0
            elif (stale := stale + 1) == _PATIENCE:
                break
        return cls(kind, best | {"spread": spread.astype(np.float32)})

    def logits(self, seen: Seen) -> Array:
        """By row and class; for two classes, the second's alone."""
        weights = {name: torch.tensor(w) for name, w in self.weights.items() if name != "spread"}
        x = _scaled(_sequences(seen, self.kind), self.weights["spread"])
        layers = _Layers(self.kind, x.shape[-1], len(weights[f"dense.{len(_DENSE)}.bias"]))
        layers.load_state_dict(weights)
        return _logits(layers, x)


def _sequences(seen: Seen, kind: str) -> Array:
    """By row, step and feature. A group without steps is repeated at each; dense has one step."""
    if kind == "dense":
        return seen.matrix()[:, None]
    length = seen.steps["weather"].shape[1]
    fixed = [
        np.broadcast_to(x[:, None], (len(x), length, x.shape[1]))
        for name, x in seen.table.items()
        if name not in seen.steps
    ]
    return np.concatenate([*seen.steps.values(), *fixed], axis=2)


def _scaled(x: Array, spread: Array) -> Array:
    """In place. A missing value becomes the usual one."""
    x -= spread[0].astype(np.float32)
    x /= spread[1].astype(np.float32)
    return np.nan_to_num(x, copy=False).clip(-8, 8, out=x)


def _balanced(x: Array, labels: Array) -> tuple[Array, Array]:
    from imblearn.over_sampling import SMOTE

    neighbours = min(_SMOTE_NEIGHBOURS, np.bincount(labels).min() - 1)
    rows, labels = SMOTE(k_neighbors=neighbours, random_state=0).fit_resample(x[:, 0], labels)
    return rows[:, None], labels


def _initial(kind: str, width: int, shares: Array, random: Any) -> _Layers:
    """Starts out at the classes' frequencies, so that an early stop falls back to them."""
    prior = np.diff(np.log(shares)) if len(shares) == 2 else np.log(shares)
    layers = _Layers(kind, width, len(prior))
    with torch.no_grad():
        for weights in layers.parameters():
            bound = (3 / weights.shape[1]) ** 0.5 if weights.ndim == 2 else 0
            weights.uniform_(-bound, bound, generator=random)
        last: Any = layers.dense[-1]
        last.weight.zero_()
        last.bias.copy_(torch.from_numpy(prior))
    return layers


def _loss(logits: Any, labels: Any) -> Any:
    if logits.shape[1] == 1:
        return torch.nn.functional.binary_cross_entropy_with_logits(logits[:, 0], labels.float())
    return torch.nn.functional.cross_entropy(logits, labels)


def _error(logits: Array, labels: Array) -> float:
    """SMOTE shifts the probabilities, so two classes are judged by their ranks."""
    if logits.shape[1] == 1:
        return -roc_auc_score(labels, logits[:, 0])
    return float(_loss(torch.from_numpy(logits), torch.from_numpy(labels.astype(np.int64))))


def _logits(layers: _Layers, x: Array) -> Array:
    with torch.no_grad():
        return (
            torch.cat([layers(part) for part in torch.from_numpy(x).split(4096)]).double().numpy()
        )
