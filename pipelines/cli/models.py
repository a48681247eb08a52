"""Commands: models."""

from typing import Annotated

from typer import Argument, Option

from windthrow.pipelines.cli.app import app
from windthrow.pipelines.cli.options import SchedulerAddress, ToFolder, Workers

_NAMES = (
    "For counts: default; OCCURRENCE+SEVERITY, with -gated appended to cut at a probability of "
    "0.5, from logistic, forest, xgboost, cnn or monotone and negbin, forest, xgboost, cnn or "
    "monotone; logistic-binary and the like; forest-direct and the like; zero, mean, rate, wind. "
    "For damage classes: default, forest, svc, bayes, gp, mlp, xgboost, majority."
)
Table = Annotated[
    str, Argument(metavar="TABLE", help="A Parquet file or folder, a CSV file or a workbook.")
]
Label = Annotated[
    str | None, Option(metavar="COLUMN", help="The count to predict. Default: customers_out.")
]
Exposure = Annotated[
    str | None, Option(metavar="COLUMN", help="What the count is out of. Default: customers.")
]
Area = Annotated[str | None, Option(metavar="COLUMN", help="The area's id. Default: area.")]
Event = Annotated[str | None, Option(metavar="COLUMN", help="The event's id. Default: event.")]
Ignore = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="A column that is no feature. Repeatable.")
]
Rising = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN",
        help="A feature that never lowers the default model's prediction. Repeatable. "
        "Default: those named for wind or precipitation.",
    ),
]
Trials = Annotated[
    int, Option(metavar="N", help="Settings of a damage classifier to try by random search.")
]


@app.command()
def train(
    table: Table,
    to: Annotated[str, Option("--to", metavar="MODEL", help="The folder or URL to write to.")],
    model: Annotated[str, Option(metavar="NAME", help=_NAMES)] = "default",
    label: Label = None,
    exposure: Exposure = None,
    area: Area = None,
    event: Event = None,
    ignore: Ignore = None,
    rising: Rising = None,
    trials: Trials = 0,
    workers: Workers = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Fit an outage model on a training table."""
    from windthrow import pipelines

    pipelines.train(
        table,
        to=to,
        model=model,
        label=label,
        exposure=exposure,
        area=area,
        event=event,
        ignore=ignore or (),
        rising=rising,
        trials=trials,
        workers=workers,
        scheduler=scheduler,
    )


@app.command()
def evaluate(
    table: Table,
    to: ToFolder,
    model: Annotated[list[str] | None, Option(metavar="NAME", help=f"Repeatable. {_NAMES}")] = None,
    paper: Annotated[
        str | None,
        Option(metavar="NAME", help="Compare the models of night-lights, tract or storm-objects."),
    ] = None,
    split: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="event, groups, period, blocks or random. Default: event, or groups above 20.",
        ),
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="N", help="Folds of the groups, blocks or random split.")
    ] = None,
    test_start: Annotated[
        str | None, Option(metavar="TIME", help="Hold out the events from this time.")
    ] = None,
    test_end: Annotated[
        str | None, Option(metavar="TIME", help="Hold out the events up to this time.")
    ] = None,
    block_km: Annotated[
        float | None, Option(metavar="KM", help="Width of the spatial blocks. Default: 50.")
    ] = None,
    label: Label = None,
    exposure: Exposure = None,
    area: Area = None,
    event: Event = None,
    ignore: Ignore = None,
    rising: Rising = None,
    trials: Trials = 0,
    permutations: Annotated[
        int, Option(metavar="N", help="Repeats of a damage classifier's permutation importance.")
    ] = 5,
    workers: Workers = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Score models on held-out events, beside simple baselines."""
    from windthrow import pipelines

    pipelines.evaluate(
        table,
        to=to,
        models=model or (),
        paper=paper,
        split=split,
        folds=folds,
        test_start=test_start,
        test_end=test_end,
        block_km=block_km,
        label=label,
        exposure=exposure,
        area=area,
        event=event,
        ignore=ignore or (),
        rising=rising,
        trials=trials,
        permutations=permutations,
        workers=workers,
        scheduler=scheduler,
    )


@app.command()
def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A folder written by train.")],
    table: Table,
    to: Annotated[str, Option("--to", metavar="FILE", help="The .parquet or .csv file to write.")],
    totals: Annotated[
        str | None,
        Option(metavar="FILE", help="Also write each event's total, with P10, P50 and P90."),
    ] = None,
    workers: Workers = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Predict each row of a table with a trained model."""
    from windthrow import pipelines

    pipelines.predict(
        model, table, to=to, totals=totals, collect=False, workers=workers, scheduler=scheduler
    )


@app.command()
def plot(
    source: Annotated[str, Argument(metavar="FOLDER", help="Written by train or evaluate.")],
    to: ToFolder,
) -> None:
    """Draw a model's SHAP values and ratios, or an evaluation's checks."""
    from windthrow import pipelines

    pipelines.plot(source, to=to)
