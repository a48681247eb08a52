"""The [model] section of a study: train, evaluate and predict on the study's table."""

from datetime import date, datetime
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, model_validator

from windthrow.engine.models.names import DEFAULT, checked_name
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.jobs import StagePlan
from windthrow.pipelines.study.section import Context, Section, as_list

if TYPE_CHECKING:
    from windthrow.engine.evaluation.splits import Split
    from windthrow.pipelines.modelling.publishing import Request
    from windthrow.storage.training_table.roles import Choice

Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
_STAGES = ("train", "evaluate", "predict")
_IMPOSSIBLE = "impossible"


class ModelSection(Section):
    """`name` is the model to train. `compare` lists others to evaluate beside it."""

    name: str = DEFAULT
    compare: Names = ()
    ignore: Names = ()
    rising: Names | None = None
    evaluate: bool = True
    split: str | None = None
    folds: int | None = None
    test_start: str | datetime | date | None = None
    test_end: str | datetime | date | None = None
    block_km: float | None = None

    @model_validator(mode="after")
    def _refuse_before_any_work(self) -> ModelSection:
        for name in (self.name, *self.compare):
            checked_name(name, classes=False)
        self._split()
        return self

    def run(self, context: Context) -> None:
        from windthrow.engine.evaluation.splits import SingleEventError
        from windthrow.pipelines import evaluate, predict, train

        table = context.output / "table"
        options: dict[str, Any] = {"ignore": self.ignore, "rising": self.rising, **context.compute}
        model = train(table, to=context.output / "model", model=self.name, **options)
        target = context.output / "predictions.parquet"
        predict(model, table, to=target, collect=False, **context.compute)
        if not self.evaluate:
            self._withdraw_stale_scores(context)
            return
        options |= self.model_dump(include={"split", "folds", "test_start", "test_end", "block_km"})
        try:
            models = [self.name, *self.compare]
            evaluate(table, to=context.output / "evaluation", models=models, **options)
        except SingleEventError:
            summary.remark("evaluate", "skipped: with one labelled event, none can be held out")
            self._withdraw_stale_scores(context, impossible=True)

    def _withdraw_stale_scores(self, context: Context, *, impossible: bool = False) -> None:
        """An empty evaluation also records a request that is `impossible`, for `plan` to see."""
        from windthrow.storage.models import EVALUATION
        from windthrow.storage.publishing import Output, Publisher

        stored = Output.find(folder := context.output / "evaluation", EVALUATION)
        stale = stored is not None and stored.pieces and "evaluate" not in self._done(context)
        if stale or impossible:
            with Publisher(folder, EVALUATION, {}) as publisher:
                publisher.finish({_IMPOSSIBLE: self._evaluation(context).key} if impossible else {})
        if stale:
            summary.remark("evaluate", "removed the scores of an earlier table or model")

    def plan(self, context: Context) -> list[StagePlan]:
        done = self._done(context)
        stages = [stage for stage in _STAGES if self.evaluate or stage != "evaluate"]
        return [StagePlan(stage=stage, tasks=1, done=int(stage in done)) for stage in stages]

    def _done(self, context: Context) -> set[str]:
        """The stages that are up to date with the table as it is stored."""
        from windthrow.pipelines.modelling.prediction import prediction_key
        from windthrow.pipelines.modelling.training import load_model, training_request
        from windthrow.storage.predictions import PredictionFile
        from windthrow.storage.publishing import Output
        from windthrow.storage.training_table import TABLE

        folder, done = context.output, set()
        stored = Output.find(folder / "table", TABLE)
        if stored is None or not (stored.state.finished and stored.pieces):
            return set()
        choice = self._choice()
        table = choice.open(folder / "table")
        if training_request(table, choice, self.name, 0).is_done(folder / "model"):
            done.add("train")
            key = prediction_key(load_model(folder / "model"), table)
            if PredictionFile(folder / "predictions.parquet").holds(key):
                done.add("predict")
        request = self._evaluation(context)
        scores = Output.find(folder / "evaluation", request.form)
        impossible = scores is not None and scores.meta.get(_IMPOSSIBLE) == request.key
        if impossible or request.is_done(folder / "evaluation"):
            done.add("evaluate")
        return done

    def _evaluation(self, context: Context) -> "Request":
        from windthrow.pipelines.modelling.evaluation import evaluation_request

        choice = self._choice()
        table = choice.open(context.output / "table")
        return evaluation_request(table, choice, self._split(), [self.name, *self.compare])

    def _choice(self) -> "Choice":
        from windthrow.storage.training_table.roles import Choice

        return Choice(ignore=self.ignore, rising=self.rising)

    def _split(self) -> "Split":
        from windthrow.engine.evaluation.splits import Split

        return Split.of(self.split, self.folds, self.test_start, self.test_end, self.block_km)
