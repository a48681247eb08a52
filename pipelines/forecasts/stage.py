"""`forecast`: a weather forecast through a trained model, to each area's outlook."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from windthrow.engine.areas.cells import extent
from windthrow.engine.errors import InputError
from windthrow.engine.times import Instant, Period
from windthrow.pipelines.forecasts import preparation, text
from windthrow.pipelines.forecasts.archive import archive
from windthrow.pipelines.forecasts.change import Previous
from windthrow.pipelines.forecasts.correction import gust_map
from windthrow.pipelines.forecasts.history import History
from windthrow.pipelines.forecasts.lasting import duration_model, durations
from windthrow.pipelines.forecasts.members import Reading, Recipe, run_member
from windthrow.pipelines.forecasts.section import ForecastSection
from windthrow.pipelines.forecasts.sources import read_run
from windthrow.pipelines.forecasts.staleness import staleness
from windthrow.pipelines.forecasts.tables import Ensemble, Tables
from windthrow.pipelines.forecasts.territory import Subject, Territory, open_model, study_of
from windthrow.pipelines.modelling.publishing import Made, Request
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.pipelines.weather.inputs import as_listed
from windthrow.storage.areas import AreaSource
from windthrow.storage.durations.store import Durations
from windthrow.storage.forecasts import FORECAST, Forecast
from windthrow.storage.forecasts.runs import Run
from windthrow.storage.location import Location, Source
from windthrow.storage.models import Model
from windthrow.storage.publishing import key_of
from windthrow.storage.training_table.parts import TableLike
from windthrow.storage.weather.series import Selection

_ALGORITHM = 2
Levels = Mapping[str, float] | Sequence[float]


def forecast(
    study: Subject,
    sources: Any,
    *,
    to: Source | None = None,
    model: Source | Model | None = None,
    areas: AreaSource | None = None,
    id: str = "area",
    attributes: Source | None = None,
    region: str | None = None,
    levels: Levels | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    issued: Instant | None = None,
    previous: Source | Forecast | None = None,
    overlap: Sequence[Any] = (),
    weather: Any = None,
    history: TableLike | None = None,
    damage_model: Source | Model | None = None,
    duration: Source | None = None,
    open_meteo_url: str | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> Forecast:
    """Each area's outlook, with totals, from one run of a deterministic or ensemble forecast.

    Args:
        study: A study that has been run, which gives all that is not given. Or a model.
        sources: The run's GRIB, NetCDF or Zarr files, a dataset, or "open-meteo[:ENSEMBLE]".
        to: The folder to write. By default the study's `forecast`; without a study, none.
        attributes: The output of `attributes`, where the model uses more than the areas' columns.
        region: A column of the areas to total by.
        levels: Totals whose chance of being passed is wanted, alone or by name.
        start: With `end`, the part of the forecast to use.
        issued: When the run was issued, if its files do not say.
        previous: The forecast to show the change from. By default, the one that this replaces.
        overlap: Past runs, from which gusts are corrected to the training `weather`.
        history: The training table in which to look for analogues.
        damage_model: A model of the damage classes of storm objects.
        duration: The output of `duration`.
    """
    settings = study_of(study)
    usual = settings.forecast if settings else ForecastSection()
    territory = Territory.of(
        study, settings, model=model or usual.model, areas=areas, id=id, attributes=attributes
    )
    target = territory.output("forecast") if to is None else Location.of(to)
    damage = open_model(given) if (given := damage_model or usual.damage_model) else None
    lasting, period = duration_model(duration, territory), Period.of(start, end)
    selection = preparation.selection_for(territory, period, damage, lasting)
    regions = territory.text(name) if (name := region or usual.region) else None
    named = _named(usual.levels if levels is None else levels)
    with connect(workers, scheduler) as compute:
        run = read_run(
            as_listed(sources),
            selection,
            compute,
            issued=issued,
            open_meteo=(extent(territory.areas.geometry), open_meteo_url or usual.open_meteo_url),
        )
        reading = preparation.reading_of(run, territory, period)
        notes: list[str] = []
        recipe = preparation.recipe_of(run, reading, territory, damage)
        if past := overlap or usual.overlap:
            reading, notes = _corrected(reading, past, selection, weather, territory, compute)
        last = Previous.find(previous, target, _stamp(run.issued), _stamp(reading.times[0]))
        if last and last.model_digest != territory.card()["model_digest"]:
            notes.append(f"No change is shown: the run issued {last.issued} used another model.")
            last = None
        work = _Work(
            territory=territory,
            run=run,
            reading=reading,
            recipe=recipe,
            regions=regions,
            levels=named,
            history=History.of(history, territory),
            lasting=lasting,
            previous=last,
            notes=notes,
            warnings=staleness(settings) if settings and not (model or usual.model) else [],
        )
        request = Request(FORECAST, work.key, {})
        files = request.publish(target, lambda: work.make(compute))
    if target is not None:
        from windthrow.pipelines.reporting.reports import write_briefing

        write_briefing(target)
    return Forecast(files)


def _named(levels: Levels) -> dict[str, float]:
    pairs = levels.items() if isinstance(levels, Mapping) else ((f"{n:.15g}", n) for n in levels)
    named = {str(name): float(level) for name, level in sorted(pairs, key=lambda pair: pair[1])}
    if wrong := [level for level in named.values() if not 0 < level < math.inf]:
        raise InputError(f"The level {wrong[0]:g} is no total. Give a number above 0.")
    return named


def _corrected(
    reading: Reading,
    overlap: Any,
    selection: Selection,
    weather: Any,
    territory: Territory,
    compute: Compute,
) -> tuple[Reading, list[str]]:
    gusts = Selection(bbox=selection.bbox, fields=("gust",))
    runs = [read_run(as_listed(source), gusts, compute) for source in as_listed(overlap)]
    with archive(territory, weather, Period()) as reference:
        found, note = gust_map(runs, reference, territory, compute)
    return replace(reading, gust_map=found), [note]


def _stamp(time: np.datetime64) -> str:
    return f"{time.astype('M8[m]')}Z"


@dataclass(frozen=True, kw_only=True)
class _Work:
    territory: Territory
    run: Run
    reading: Reading
    recipe: Recipe
    regions: pd.Series | None
    levels: dict[str, float]
    history: History | None
    lasting: Durations | None
    previous: Previous | None
    notes: list[str]
    warnings: list[str]

    @property
    def card(self) -> dict[str, Any]:
        rule, previous = self.recipe.rule, self.previous
        return self.territory.card() | {
            "source": self.run.name.rpartition("/")[2],
            "issued": _stamp(self.run.issued),
            "start": _stamp(self.reading.times[0]),
            "end": _stamp(self.reading.times[-1]),
            "members": len(self.run.members),
            "gust_ms": rule.gust_ms,
            "area_share": rule.area_share,
            "previous_issued": previous and previous.issued,
            "previous_end": previous and previous.end,
        }

    @property
    def key(self) -> str:
        damage, correction = self.recipe.damage, self.reading.gust_map
        return key_of(
            [_ALGORITHM, self.territory.key, self.run.key, self.card, self.levels],
            [self.notes, self.warnings],
            None if self.regions is None else pd.util.hash_pandas_object(self.regions).to_numpy(),
            self.history and self.history.table.digest,
            self.lasting and self.lasting.output.digest,
            self.previous and self.previous.key,
            damage and [dict(damage.model.files), damage.options],
            correction and vars(correction),
        )

    def make(self, compute: Compute) -> Made:
        shared = self.reading, self.recipe
        ensemble = Ensemble(
            members=list(
                compute.map(run_member, self.run.members, label="forecast", shared=shared)
            ),
            times=self.reading.times,
            territory=self.territory,
            regions=self.regions,
            levels=self.levels,
        )
        tables = ensemble.tables()
        notes = self.notes + preparation.caveats(self.reading, self.territory)
        notes += ensemble.caveats(self.recipe.rule.gust_ms)
        if self.history and ensemble.has_gust:
            found = self.history.analogues(ensemble.peaks.mean(axis=0), self.reading.times[0])
            tables |= {} if found is None else {"analogues": found}
        if self.lasting:
            notes += self._add_durations(self.lasting, tables, ensemble, compute)
        if self.previous:
            tables = self.previous.added_to(tables)
        tables["areas"]["geometry"] = tables["areas"].pop("geometry")
        warnings = ensemble.warnings(self.recipe.highest) + self.warnings
        card = self.card | {"warnings": warnings, "notes": notes}
        return Forecast.encode(card, tables), text.describe(card, tables)

    def _add_durations(
        self, lasting: Durations, tables: Tables, ensemble: Ensemble, compute: Compute
    ) -> list[str]:
        totals = [np.nansum(member.outcome.expected) for member in ensemble.members]
        middle = self.run.members[np.argsort(totals, kind="stable")[len(totals) // 2]]
        where = {"scheduler": compute.client} if compute.client else {"workers": compute.workers}
        ids = self.territory.areas.ids
        found, notes = durations(lasting.model, middle, self.reading, ids, **where)
        if found is not None:
            tables["areas"] = tables["areas"].join(found)
        return notes
