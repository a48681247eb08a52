"""`evaluate`: score models on rows that they were not fitted on, beside simple baselines."""

from collections.abc import Sequence
from dataclasses import asdict

from windthrow.engine.errors import InputError
from windthrow.engine.evaluation.splits import Split
from windthrow.engine.models.columns import CLASS_LABEL
from windthrow.engine.models.names import DEFAULT, PAPERS
from windthrow.engine.times import Instant
from windthrow.pipelines.modelling.publishing import Made, Request
from windthrow.pipelines.modelling.training import model_settings
from windthrow.pipelines.runtime.compute import Scheduler, connect
from windthrow.storage.location import Source
from windthrow.storage.models import EVALUATION, Evaluation
from windthrow.storage.training_table.parts import Table, TableLike
from windthrow.storage.training_table.roles import Choice

PERMUTATIONS = 5


def evaluate(
    table: TableLike,
    *,
    to: Source | None = None,
    models: Sequence[str] | str = (),
    paper: str | None = None,
    split: str | None = None,
    folds: int | None = None,
    test_start: Instant | None = None,
    test_end: Instant | None = None,
    block_km: float | None = None,
    label: str | None = None,
    exposure: str | None = None,
    area: str | None = None,
    event: str | None = None,
    ignore: Sequence[str] = (),
    rising: Sequence[str] | None = None,
    trials: int = 0,
    permutations: int = PERMUTATIONS,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> Evaluation:
    """Score `models`, or the default one, and save the result in the folder `to`.

    A `paper` adds its models, and its random split beside the honest one. `split` is event,
    groups, period, blocks or random. `permutations` is the repeats of a classifier's permutation
    importance. The other options are those of `train`.
    """
    choice = Choice(
        label=label, exposure=exposure, area=area, event=event, ignore=ignore, rising=rising
    )
    chosen = Split.of(split, folds, test_start, test_end, block_km)
    opened = choice.open(table)
    names = [models] if isinstance(models, str) else models
    request = evaluation_request(opened, choice, chosen, names, paper, trials, permutations)

    def make() -> Made:
        from windthrow.pipelines.modelling.comparison import compare

        with connect(workers, scheduler) as compute:
            return compare(opened, choice, chosen, request.settings, compute)

    return Evaluation(request.publish(to, make))


def load_evaluation(source: Source) -> Evaluation:
    """A saved evaluation."""
    return Evaluation.open(source)


def evaluation_request(
    table: Table,
    choice: Choice,
    split: Split,
    models: Sequence[str],
    paper: str | None = None,
    trials: int = 0,
    permutations: int = PERMUTATIONS,
) -> Request:
    if permutations < 0:
        raise InputError(f"permutations is {permutations}. Give 0 or more.")
    if paper is not None:
        if (paper := paper.lower()) not in PAPERS:
            raise InputError(f"No paper is named '{paper}'. Use {', '.join(PAPERS)}.")
        objects = paper == "storm-objects"
        if objects != (choice.label_in(table) == CLASS_LABEL):
            wanted = f"storm objects with a {CLASS_LABEL}" if objects else "counts"
            raise InputError(f"The {paper} paper needs a table of {wanted}; {table.name} is none.")
        models = [*(models or ([] if objects else [DEFAULT])), *PAPERS[paper]]
    settings = model_settings(table, choice, models or [DEFAULT], trials)
    settings |= {"paper": paper, "split": asdict(split), "permutations": permutations}
    return Request(EVALUATION, table.digest, settings)
