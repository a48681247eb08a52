"""The weather that a model learnt from: a study's, or a store that the user names."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from windthrow.engine.times import Period
from windthrow.pipelines.features.series import GridSeries, StationSeries, Weather, stored_weather
from windthrow.pipelines.forecasts.territory import Territory
from windthrow.pipelines.regions.weights import weights_on
from windthrow.pipelines.weather.source import weather_cube
from windthrow.storage.location import Location
from windthrow.storage.publishing import Output
from windthrow.storage.stations.store import STATIONS


@contextmanager
def archive(territory: Territory, store: Any, period: Period) -> Iterator[Weather]:
    """It has no fields where there is neither a store nor a study."""
    study, areas, cube = territory.study, territory.areas, None
    sources: list[GridSeries | StationSeries] = []
    with ExitStack() as stack:
        if store is not None:
            cube = stack.enter_context(weather_cube(store))
        elif study and study.weather:
            cube = stored_weather(Location.of(study.output))
        if cube:
            sources.append(GridSeries(cube, weights_on(cube, areas, stage="areas"), period))
        if study and study.stations and store is None:
            stations = Output.open(Location.of(study.output) / "stations", STATIONS)
            sources.append(StationSeries(stations, areas, period))
        yield Weather(sources)
