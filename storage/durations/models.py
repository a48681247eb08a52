"""A duration model as files: JSON, XGBoost's JSON and safetensors. Opening them runs no code."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from windthrow.engine.durations.boosted import Trees
from windthrow.engine.durations.design import Design
from windthrow.engine.durations.features import Describer
from windthrow.engine.durations.layers import Layer
from windthrow.engine.durations.model import DurationModel, Judged
from windthrow.engine.durations.network import Network
from windthrow.engine.durations.stages import Stages
from windthrow.engine.errors import MissingExtraError
from windthrow.storage.location import Bytes

_INDEX = "model/model.json"
_STAGES = ("occurrence", "duration")


def require_safetensors() -> Any:
    try:
        import safetensors.numpy
    except ImportError:
        raise MissingExtraError("A neural duration model", "torch") from None
    return safetensors.numpy


def model_files(model: DurationModel) -> dict[str, Bytes]:
    files: dict[str, Bytes] = {}

    def estimator(path: str, fitted: Any) -> dict[str, Any]:
        if isinstance(fitted, Trees):
            files[f"{path}.json"] = fitted.model
            return {"prior": fitted.prior}
        files[f"{path}.safetensors"] = require_safetensors().save(fitted.weights)
        return {"kind": fitted.kind}

    def judged(name: str, part: Judged) -> dict[str, Any]:
        stages = {n: estimator(f"model/{name}-{n}", getattr(part.stages, n)) for n in _STAGES}
        return vars(part) | {"stages": vars(part.stages) | stages}

    state = vars(model) | {
        "design": asdict(model.design),
        "describer": vars(model.describer) | {"design": None},
        "network": vars(model.network) | {"design": None},
        "full": judged("full", model.full),
        "weather": judged("weather", model.weather),
    }
    return files | {_INDEX: json.dumps(state, default=_plain).encode()}


def model_from(files: Mapping[str, Bytes]) -> DurationModel:
    state = json.loads(bytes(files[_INDEX]), object_hook=_array)
    design = {"design": Design(**state.pop("design"))}

    def estimator(path: str, fitted: dict[str, Any]) -> Any:
        if "prior" in fitted:
            return Trees(bytes(files[f"{path}.json"]), fitted["prior"])
        from windthrow.engine.durations.neural import Neural

        weights = require_safetensors().load(bytes(files[f"{path}.safetensors"]))
        return Neural(fitted["kind"], weights)

    for name in ("full", "weather"):
        stages = state[name]["stages"]
        stages |= {n: estimator(f"model/{name}-{n}", stages[n]) for n in _STAGES}
        state[name] = Judged(**state[name] | {"stages": Stages(**stages)})
    fixed = {name: Layer(*edges) for name, edges in state["network"]["fixed"].items()}
    state["network"] = Network(**state["network"] | design | {"fixed": fixed})
    return DurationModel(**state | {"describer": Describer(**state["describer"] | design)})


def _plain(values: np.ndarray) -> dict[str, Any]:
    return {"array of": values.dtype.name, "values": values.tolist()}


def _array(entry: dict[str, Any]) -> Any:
    return np.array(entry["values"], entry["array of"]) if "array of" in entry else entry
