"""`risk`: every storm of an archive, replayed on today's areas."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.risk.changes import Scenario
from windthrow.engine.risk.levels import CONFIDENCE
from windthrow.engine.risk.record import Record, Times
from windthrow.engine.times import Instant, Period
from windthrow.pipelines.features import events
from windthrow.pipelines.features.series import GridSeries
from windthrow.pipelines.forecasts.archive import archive
from windthrow.pipelines.forecasts.history import History
from windthrow.pipelines.forecasts.section import RiskSection
from windthrow.pipelines.forecasts.territory import Scorer, Subject, Territory, study_of
from windthrow.pipelines.replay import text
from windthrow.pipelines.replay.storms import Replay, describe_storms, read_scenario, replay_year
from windthrow.pipelines.replay.tables import Exposure, middles
from windthrow.pipelines.reporting import words
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.pipelines.runtime.damage import find_damage, forget
from windthrow.pipelines.runtime.jobs import Job, build
from windthrow.storage.areas import AreaSource
from windthrow.storage.catalogue import CATALOGUE
from windthrow.storage.forecasts import RISK, Risk
from windthrow.storage.location import Location, Source
from windthrow.storage.models import Model
from windthrow.storage.publishing import Output, Piece, Publisher, key_of
from windthrow.storage.weather.store import status_along
from windthrow.storage.wind import Wind

_ALGORITHM = 1
_SUMMARY = "summary"
MAX_SCENARIOS = 20


def risk(
    study: Subject,
    *,
    to: Source | None = None,
    model: Source | Model | None = None,
    areas: AreaSource | None = None,
    id: str = "area",
    attributes: Source | None = None,
    weather: Any = None,
    storms: Source | None = None,
    what_if: str | Sequence[str] | None = None,
    return_periods_years: Sequence[float] | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> Risk:
    """Expected annual outages, return levels and the worst storms, per area and in total.

    Args:
        study: A study that has been run, which gives all that is not given. Or a model.
        to: The folder to write. By default the study's `risk`.
        attributes: The output of `attributes`, where the model uses more than the areas' columns.
        weather: The store or dataset to replay.
        storms: Its catalogue, where the model uses storm objects.
        what_if: Changes to compare with today, each like "canopy*0.8".
    """
    settings = study_of(study)
    usual = settings.risk if settings else RiskSection()
    territory = Territory.of(
        study, settings, model=model or usual.model, areas=areas, id=id, attributes=attributes
    )
    target = territory.output("risk") if to is None else Location.of(to)
    if target is None or (settings is None and weather is None):
        raise InputError("With a model and no study, give --weather and --to.")
    territory.require_only_weather()
    scenarios = _scenarios(usual.what_if if what_if is None else what_if, territory)
    periods = _periods(return_periods_years or usual.return_periods_years)
    if settings and weather is None:
        start, end = start or settings.start, end or settings.end
        storms = storms or territory.output("storms")
    with (
        archive(territory, weather, Period.of(start, end)) as series,
        connect(workers, scheduler) as compute,
    ):
        if "gust" not in series.units:
            raise InputError("The weather has no gust to find storms in. Ingest it.")
        scorer = territory.scorer(series.units, "the weather")
        catalogue = _catalogue(storms, scorer, territory)
        replay = Replay(scorer=scorer, weather=series, catalogue=catalogue, scenarios=scenarios)
        with Publisher(target, RISK, {}) as publisher:
            forget(publisher.output, find_damage(publisher.output, compute))
            _publish(publisher, compute, replay, territory, periods)
    return Risk.open(target)


def _scenarios(what_if: str | Sequence[str], territory: Territory) -> list[Scenario]:
    texts = list(dict.fromkeys([what_if] if isinstance(what_if, str) else what_if))
    if len(texts) > MAX_SCENARIOS:
        raise InputError(f"{len(texts)} what-ifs were given. Give at most {MAX_SCENARIOS}.")
    numbers = [name for name in territory.ready if name in territory.model.columns.numbers]
    return [Scenario(), *(Scenario.parse(text, numbers) for text in texts)]


def _periods(years: Sequence[float]) -> list[float]:
    if not years or not all(0 < value < math.inf for value in years):
        raise InputError(f"The return periods are {list(years)}. Give years above 0.")
    return sorted(set(map(float, years)))


def _catalogue(storms: Source | None, scorer: Scorer, territory: Territory) -> Output | None:
    if not (kinds := scorer.rows.selection.kinds):
        return None
    if storms is None:
        raise InputError(
            "The model uses storm objects. Run `windthrow storms` on the weather, and give its "
            "folder with --storms."
        )
    catalogue = Output.open(storms, CATALOGUE)
    found = catalogue.settings["thresholds"]
    trained = territory.trained_on.get("thresholds", found)
    if [pair for pair in found if pair[0] in kinds] != [p for p in trained if p[0] in kinds]:
        wanted = ", ".join(f"{kind} at {level}" for kind, level in trained)
        raise InputError(
            f"{catalogue.folder.root} has other objects than the model learnt from ({wanted}). "
            "Run `windthrow storms` with those thresholds."
        )
    return catalogue


def _publish(
    publisher: Publisher,
    compute: Compute,
    replay: Replay,
    territory: Territory,
    periods: list[float],
) -> None:
    gusts, root = replay.weather.sources["gust"], publisher.folder.root
    stored = events.publish_wind(gusts, territory.areas, territory.rule, root / "wind", compute)
    wind = events.read_wind(stored)
    seen = _seen(wind, replay)
    _require_objects(replay.catalogue, seen)
    windows = _windows(wind, territory)
    jobs = _jobs(windows, replay, territory)
    pieces = build(
        publisher, compute, replay_year, jobs, stage="risk", unit="years", shared=[replay]
    )
    storms = describe_storms(windows, pieces)
    if not storms["replayed"].any():
        raise InputError(
            f"None of the {len(storms):,} storms has the weather that the model needs over its "
            "whole window. Ingest the missing hours and fields."
        )
    history = History.of(None, territory)
    inputs = [job.key for job in jobs], seen, periods, history and history.table.digest
    key = key_of(_ALGORITHM, inputs, territory.card())
    if not (piece := publisher.reuse(_SUMMARY, key)):
        record = Record.of(seen, gusts.axis.step, set_aside=middles(storms[~storms["replayed"]]))
        if history:
            observed = history.totals().dropna(subset="start").drop_duplicates("start")
            storms = storms.merge(observed[["start", "customers_out"]], "left", "start")
        exposure = Exposure(record=record, storms=storms, areas=territory.keys(), periods=periods)
        span = {"start": f"{seen[0]}Z", "end": f"{seen[-1]}Z"}
        piece = _summarise(publisher, key, exposure, pieces, replay, territory, span)
        publisher.record(piece)
    publisher.finish()
    summary.remark("risk", f"{piece.meta['report']}\nin {root}")


def _seen(wind: Wind, replay: Replay) -> Times:
    """The times that have a gust over the areas, and every other field that the model uses."""
    times = wind[0][~np.isnan(wind[1])]
    for field in {measure.field for measure in replay.scorer.rows.selection.measures}:
        if isinstance(source := replay.weather.sources[field], GridSeries):
            for name in source.inputs[field]:
                times = times[status_along(source.cube, name)[source.axis.floor(times)] > 0]
    if not len(times):
        raise InputError("The weather has no time with all the model's fields in the period.")
    return times


def _require_objects(catalogue: Output | None, seen: Times) -> None:
    """Where a catalogue does not reach, it would seem that no storm passed."""
    if catalogue:
        first, last = catalogue.meta["start"], catalogue.meta["end"]
        if not Period.of(first, last).holds(seen[[0, -1]]).all():
            raise InputError(
                f"{catalogue.folder.root} runs from {first} to {last}, and the weather from "
                f"{seen[0]} to {seen[-1]}. Extend the catalogue, or give a --start and --end."
            )


def _windows(wind: Wind, territory: Territory) -> pd.DataFrame:
    """The windy spells. The study's listed events keep their own windows, as in training."""
    study, rule = territory.study, territory.rule
    listed = study.events.read() if study and territory.event_source == "list" else None
    if listed is not None:
        listed = listed[Period(*wind[0][[0, -1]]).holds(middles(listed))][["event", "start", "end"]]
    if listed is None or listed.empty:
        return events.spells(rule, wind)
    windows = [listed]
    if len(rule.spells(*wind)[0]):
        spells = events.spells(rule, wind)
        starts, ends = (listed[edge].to_numpy("M8[s]")[:, None] for edge in ("start", "end"))
        core = (
            spells["start"].to_numpy("M8[s]") + rule.margin,
            spells["end"].to_numpy("M8[s]") - rule.margin,
        )
        windows.append(spells[~((starts <= core[1]) & (ends >= core[0])).any(axis=0)])
    return pd.concat(windows).sort_values(["start", "event"], ignore_index=True)


def _jobs(windows: pd.DataFrame, replay: Replay, territory: Territory) -> list[Job]:
    years = defaultdict(list)
    ends = (windows[edge].dt.tz_convert(None).to_numpy("M8[s]") for edge in ("start", "end"))
    for name, start, end in zip(windows["event"], *ends, strict=True):
        years[str(start)[:4]].append((name, Period(start, end)))
    common = key_of(_ALGORITHM, territory.key, [vars(each) for each in replay.scenarios])
    return [
        Job(year, key_of(common, [[name, replay.depends(span)] for name, span in storms]), storms)
        for year, storms in years.items()
    ]


def _summarise(
    publisher: Publisher,
    key: str,
    exposure: Exposure,
    pieces: list[Piece],
    replay: Replay,
    territory: Territory,
    span: dict[str, str],
) -> Piece:
    folder, names = publisher.folder, [scenario.name for scenario in replay.scenarios]
    tables = exposure.tables(
        (name, *read_scenario(folder, pieces, n, len(territory.areas)))
        for n, name in enumerate(names)
    )
    model = territory.card()
    notes = text.caveats(exposure, tables, territory.event_source)
    card = (
        model
        | span
        | {
            "years": exposure.record.years,
            "storms": int(exposure.storms["replayed"].sum()),
            "confidence": CONFIDENCE,
            "scenarios": names,
            "notes": words.summed_peaks(model["label"]) + notes,
        }
    )
    meta = {"report": text.describe(card, tables)}
    return folder.piece(_SUMMARY, key, Risk.encode(card, tables), meta)
