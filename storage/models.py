"""Model and evaluation folders. Opening one runs no code: see docs/models.md for the files."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from windthrow.engine.errors import DamagedError, InputError
from windthrow.engine.models.columns import Columns
from windthrow.storage import parquet
from windthrow.storage.location import Bytes, Location, Source
from windthrow.storage.publishing import Format, Output

if TYPE_CHECKING:
    from windthrow.engine.models.outlook import Outlook

Files = Mapping[str, Bytes]
_MODEL_TABLES = ("shap", "importance", "ratios")
_EVALUATION_TABLES = (
    *("predictions", "scores", "events", "calibration"),
    *("confusion", "permutation", "screening"),
)
MODEL = Format(
    name="model",
    version=1,
    owns=("model.json", "fitted", *(f"{name}.parquet" for name in _MODEL_TABLES)),
    command="train",
)
EVALUATION = Format(
    name="evaluation",
    version=1,
    owns=tuple(f"{name}.parquet" for name in _EVALUATION_TABLES),
    command="evaluate",
)
# Beyond what skops trusts by itself.
_TRUSTED = ["sklearn.tree._tree.Tree"]


def encode_tables(
    tables: Mapping[str, pd.DataFrame], form: Format, settings: dict[str, Any]
) -> dict[str, Bytes]:
    return {
        f"{name}.parquet": parquet.encode(arrow_table(frame), form, settings)
        for name, frame in tables.items()
    }


def arrow_table(frame: pd.DataFrame) -> pa.Table:
    """A `geometry` column of WKB makes it GeoParquet."""
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    if "geometry" not in frame:
        return table
    column = {"geometry": {"encoding": "WKB", "geometry_types": []}}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": column}
    return table.replace_schema_metadata(table.schema.metadata | {b"geo": json.dumps(geo)})


class TableFolder:
    """The files of a folder, held in memory."""

    form: Format

    def __init__(self, files: Files) -> None:
        self.files = files

    @classmethod
    def open(cls, source: Source) -> Self:
        output = Output.open(source, cls.form)
        return cls({file.path: file.read() for file in output.files()})

    @property
    def tables(self) -> list[str]:
        return [name.removesuffix(".parquet") for name in self.files if name.endswith(".parquet")]

    def table(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            listed = ", ".join(self.tables) or "none"
            raise InputError(f"This {self.form.name} has no table '{name}'. It has: {listed}.")
        content = pa.BufferReader(pa.py_buffer(self.files[f"{name}.parquet"]))
        return parquet.to_frame(pq.ParquetFile(content).read(use_threads=False))


class Evaluation(TableFolder):
    """What `evaluate` found. `table(name)` gives any of `tables`."""

    form = EVALUATION

    @classmethod
    def open(cls, source: Source) -> Self:
        evaluation = super().open(source)
        if not evaluation.files:
            raise InputError(
                f"{Location.of(source)} was emptied, because its scores were of an earlier table "
                "or model. Run the study with two or more labelled events, and `evaluate` on."
            )
        return evaluation

    @property
    def scores(self) -> pd.DataFrame:
        return self.table("scores")

    @property
    def predictions(self) -> pd.DataFrame:
        return self.table("predictions")


class Model(TableFolder):
    """A trained model. `card` is its model.json, and `table(name)` gives any of `tables`."""

    form = MODEL

    @cached_property
    def card(self) -> dict[str, Any]:
        return json.loads(bytes(self.files["model.json"]))

    @cached_property
    def columns(self) -> Columns:
        return Columns(**self.card["columns"])

    @property
    def table_settings(self) -> dict[str, Any]:
        """The settings of the table that it was trained on, such as the feature-window rule."""
        return self.card["table_settings"]

    @cached_property
    def fitted(self) -> Any:
        """The engine's `Hurdle` or `Classifier`."""
        return _decode(json.loads(bytes(self.files["fitted/model.json"])), self.files)

    def outlook(self, frame: pd.DataFrame) -> "Outlook":
        """The distribution of each row's count. The frame needs only `columns.inputs`."""
        if self.columns.classes:
            raise InputError("This model predicts damage classes, not counts. Use another model.")
        return self.fitted.outlook(self.columns.rows(frame))


def encode_model(fitted: Any, card: dict[str, Any]) -> dict[str, Bytes]:
    files: dict[str, Bytes] = {}
    state = _encode(fitted, "fitted/model", files)
    files["fitted/model.json"] = json.dumps(state).encode()
    stamp = {"format": MODEL.name, "version": MODEL.version}
    described = stamp | card | {"columns": vars(fitted.columns)}
    files["model.json"] = json.dumps(described, indent=1, allow_nan=False).encode()
    return files


@cache
def _types() -> dict[str, type]:
    """All that a model file can make."""
    from windthrow.engine.models import baselines, classifier, hurdle, kernels

    found = [
        *(hurdle.Hurdle, hurdle.Profile, hurdle.Spread, Columns, baselines.Scaler),
        *(hurdle.Monotone, hurdle.Regression, hurdle.Boosted, hurdle.Forest, hurdle.Network),
        *(baselines.Constant, baselines.PeakWind),
        *(classifier.Classifier, classifier.BoostedClasses),
        *(kernels.Kernel, kernels.Expansion, kernels.TwoStageSvc, kernels.GaussianProcess),
    ]
    return {kind.__name__: kind for kind in found}


def _encode(value: Any, path: str, files: dict[str, Bytes]) -> Any:
    """JSON for the value, in which each object is a one-entry dict that says what it holds."""
    if is_dataclass(value):
        parts = {
            f.name: _encode(getattr(value, f.name), f"{path}.{f.name}", files)
            for f in fields(value)
        }
        return {type(value).__name__: parts}
    if isinstance(value, np.ndarray):
        return {"array": [value.dtype.name, value.shape, value.ravel().tolist()]}
    if isinstance(value, list):
        return [_encode(item, path, files) for item in value]
    if isinstance(value, dict):
        return {"dict": value}
    if hasattr(value, "save_raw"):
        files[f"{path}.ubj"] = bytes(value.save_raw("ubj"))
        return {"xgboost": f"{path}.ubj"}
    if hasattr(value, "get_params"):
        import zipfile

        import skops.io

        files[f"{path}.skops"] = skops.io.dumps(
            value, compression=zipfile.ZIP_DEFLATED, compresslevel=1
        )
        return {"skops": f"{path}.skops"}
    return value


def _decode(state: Any, files: Files) -> Any:
    if isinstance(state, list):
        return [_decode(item, files) for item in state]
    if not isinstance(state, dict):
        return state
    ((kind, content),) = state.items()
    if kind == "dict":
        return content
    if kind == "array":
        return np.array(content[2], content[0]).reshape(content[1])
    if kind == "xgboost":
        import xgboost

        # Parallel work is by partition.
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(files[content]))
    if kind == "skops":
        return _estimator(bytes(files[content]))
    if kind not in _types():
        raise DamagedError(f"The model holds an unknown part, '{kind}'. Train it again.")
    return _types()[kind](**{name: _decode(part, files) for name, part in content.items()})


def _estimator(content: bytes) -> Any:
    import skops.io

    try:
        return skops.io.loads(content, trusted=_TRUSTED)
    except skops.io.exceptions.UntrustedTypesFoundException as error:
        raise DamagedError(f"The model holds more than data. {error} Train it again.") from None
