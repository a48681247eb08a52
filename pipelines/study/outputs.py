"""The fixed names of a study's outputs."""

from dataclasses import dataclass

from windthrow.storage.area_values import ZONAL
from windthrow.storage.attributes.store import ATTRIBUTES
from windthrow.storage.catalogue import CATALOGUE
from windthrow.storage.durations.store import DURATION
from windthrow.storage.forecasts import RISK
from windthrow.storage.lights.store import LIGHTS, NIGHTS
from windthrow.storage.location import Location
from windthrow.storage.models import EVALUATION, MODEL
from windthrow.storage.outages.store import OUTAGES
from windthrow.storage.publishing import Format, Output
from windthrow.storage.stations.store import STATIONS
from windthrow.storage.training_table import TABLE
from windthrow.storage.weather.store import WEATHER
from windthrow.storage.wind import WIND

MAP = Format(name="map", version=1, owns=("map.png",), command="run")
REPORT = Format(name="report", version=1, owns=("report.html",), command="report")


@dataclass(frozen=True)
class Place:
    stage: str
    name: str
    form: Format

    def find(self, folder: Location) -> Output | None:
        is_file = self.form.owns == (self.name,)
        return Output.find(folder if is_file else folder / self.name, self.form)


PLACES = (
    Place("attributes", "attributes", ATTRIBUTES),
    Place("outages", "outages", OUTAGES),
    Place("stations", "stations", STATIONS),
    Place("weather", "weather.zarr", WEATHER),
    Place("storms", "storms", CATALOGUE),
    Place("zonal", "zonal", ZONAL),
    Place("wind", "wind", WIND),
    Place("lights", "lights.zarr", LIGHTS),
    Place("lights", "lights", NIGHTS),
    Place("table", "table", TABLE),
    Place("model", "model", MODEL),
    Place("model", "evaluation", EVALUATION),
    Place("duration", "duration", DURATION),
    Place("map", "map.png", MAP),
    Place("risk", "risk", RISK),
    Place("report", "report.html", REPORT),
)


def was_interrupted(folder: Location, stage: str) -> bool:
    """Whether the stage stopped before it published, even if it had built every piece."""
    outputs = (place.find(folder) for place in PLACES if place.stage == stage)
    return any(o is not None and (bool(o.state.aside) or not o.state.finished) for o in outputs)
