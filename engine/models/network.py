"""The convolutional network of Zhu and Quiring (2025), which gives no layers: these are ours."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

import numpy as np
from scipy.special import expit

from windthrow.engine.errors import MissingExtraError
from windthrow.engine.models.linear import Scaler
from windthrow.engine.models.rows import Array, Rows, Task
from windthrow.engine.models.training import Training

_FILTERS, _HIDDEN, _BATCH = 16, 32, 128
_EPOCHS, _STEPS = 8, (200, 20_000)


def require_torch() -> ModuleType:
    try:
        import torch
    except ImportError:
        raise MissingExtraError("The cnn model", "torch") from None
    return torch


def _forward(layers: list[Any], z: Any) -> Any:
    """Two convolutions of width 3 along the features, then two dense layers."""
    functional = require_torch().nn.functional
    hidden = functional.conv1d(z[:, None, :], *layers[0:2], padding=1).relu()
    hidden = functional.conv1d(hidden, *layers[2:4], padding=1).relu()
    hidden = functional.linear(hidden.flatten(1), *layers[4:6]).relu()
    return functional.linear(hidden, *layers[6:8])[:, 0]


@dataclass(frozen=True)
class Network:
    """`unit` is the count that an output of 1 stands for; None for a probability."""

    scaler: Scaler
    layers: list[Array]
    unit: float | None

    @classmethod
    def fit(cls, data: Training, task: Task) -> Self:
        torch = require_torch()
        rows, target = data.gather().examples(task)
        unit = None if task == "occurrence" else float(np.sqrt(np.mean(target**2)))
        scaler = Scaler.fit(rows.x)
        z = torch.from_numpy(np.ascontiguousarray(scaler(rows.x), np.float32))
        wanted = torch.from_numpy(target / np.float32(unit or 1))
        # Folds run on threads, and would race for torch's global random state.
        rng = np.random.default_rng(0)
        layers = [torch.tensor(w, requires_grad=True) for w in _initial_layers(z.shape[1], rng)]
        functional = torch.nn.functional
        loss = functional.mse_loss if unit else functional.binary_cross_entropy_with_logits
        optimiser = torch.optim.Adam(layers, lr=2e-3)
        torch.set_num_threads(1)  # Batches are too small to share out.
        for _ in range(np.clip(_EPOCHS * len(z) // _BATCH, *_STEPS)):
            batch = torch.from_numpy(rng.integers(len(z), size=_BATCH))
            optimiser.zero_grad()
            loss(_forward(layers, z[batch]), wanted[batch]).backward()
            optimiser.step()
        return cls(scaler, [layer.detach().numpy() for layer in layers], unit)

    def predict(self, rows: Rows) -> Array:
        torch = require_torch()
        layers = [torch.from_numpy(layer) for layer in self.layers]
        z = torch.from_numpy(np.ascontiguousarray(self.scaler(rows.x), np.float32))
        output = torch.cat([_forward(layers, part) for part in z.split(4096)]).double().numpy()
        return expit(output) if self.unit is None else np.maximum(output, 0) * self.unit


def _initial_layers(features: int, rng: np.random.Generator) -> list[Array]:
    shapes = [(_FILTERS, 1, 3), (_FILTERS, _FILTERS, 3), (_HIDDEN, _FILTERS * features)]
    layers = []
    for shape in [*shapes, (1, _HIDDEN)]:
        weights = rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        layers += [weights.astype(np.float32), np.zeros(shape[0], np.float32)]
    return layers
