"""`train`: fit one model on a whole table."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from windthrow.engine.errors import InputError
from windthrow.engine.models.columns import CLASS_LABEL
from windthrow.engine.models.names import DEFAULT, checked_name
from windthrow.pipelines.modelling.publishing import Made, Request
from windthrow.pipelines.runtime.compute import Scheduler, connect
from windthrow.storage.location import Source
from windthrow.storage.models import MODEL, Model
from windthrow.storage.training_table.parts import Table, TableLike
from windthrow.storage.training_table.roles import Choice


def train(
    table: TableLike,
    *,
    to: Source | None = None,
    model: str = DEFAULT,
    label: str | None = None,
    exposure: str | None = None,
    area: str | None = None,
    event: str | None = None,
    ignore: Sequence[str] = (),
    rising: Sequence[str] | None = None,
    trials: int = 0,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> Model:
    """Fit the named model, and save it in the folder `to` unless that already holds it.

    `label`, `exposure`, `area` and `event` name columns, and `ignore` those that are no features.
    `rising` names the features that may never lower the default model's prediction; by default,
    those named for wind or precipitation. `trials` is the size of a classifier's random search.
    """
    choice = Choice(
        label=label, exposure=exposure, area=area, event=event, ignore=ignore, rising=rising
    )
    opened = choice.open(table)
    request = training_request(opened, choice, model, trials)

    def make() -> Made:
        from windthrow.pipelines.modelling.fitting import fit_model

        with connect(workers, scheduler) as compute:
            return fit_model(opened, choice, request.settings["models"][0], trials, compute)

    return Model(request.publish(to, make))


def load_model(source: Source) -> Model:
    """A saved model. Opening it runs no code from the folder."""
    return Model.open(source)


def training_request(table: Table, choice: Choice, model: str, trials: int) -> Request:
    return Request(MODEL, table.digest, model_settings(table, choice, [model], trials))


def model_settings(
    table: Table, choice: Choice, models: Sequence[str], trials: int
) -> dict[str, Any]:
    classes = choice.label_in(table) == CLASS_LABEL
    if trials < 0 or (trials and not classes):
        raise InputError("Trials tune models of damage classes only. Give 0, or such a table.")
    names = list(dict.fromkeys(checked_name(name, classes=classes) for name in models))
    return {"models": names, "trials": trials, **asdict(choice)}
