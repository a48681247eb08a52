"""The latest forecast or ensemble of Open-Meteo, sampled on a regular grid."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from windthrow.engine.errors import InputError
from windthrow.engine.weather.placement import Box
from windthrow.storage import replies
from windthrow.storage.location import redact
from windthrow.storage.stations.observed import Observed
from windthrow.storage.stations.open_meteo import from_json
from windthrow.storage.stations.open_meteo_client import (
    CELL_DEGREES,
    PLACES_PER_REQUEST,
    Allowance,
    api_key,
)

MAX_CELLS = 2500
_DAYS = 5
# Open-Meteo counts one place of an ensemble as about this many calls.
_ENSEMBLE_CALLS = 4
_VARIABLES = {
    "gust": "wind_gusts_10m",
    "wind_speed": "wind_speed_10m",
    "temperature": "temperature_2m",
    "dewpoint": "dew_point_2m",
    "pressure": "pressure_msl",
    "surface_pressure": "surface_pressure",
    "precipitation": "precipitation",
    "rain": "rain",
    "snowfall": "snowfall",
    "cloud_cover": "cloud_cover",
    "cape": "cape",
}


def fetch_forecast(model: str, box: Box, fields: Collection[str], url: str | None) -> xr.Dataset:
    """The next days over the box. A `model` names an ensemble; "" is the single best forecast."""
    lats, lons = _nodes(box)
    key, allowance, kind = api_key(), Allowance(), "ensemble" if model else "forecast"
    host = f"{'customer-' * bool(key)}{'ensemble-' * bool(model)}api.open-meteo.com"
    address = url or f"https://{host}/v1/{kind}"
    variables = [_VARIABLES[field] for field in sorted({"gust", *fields}) if field in _VARIABLES]
    common = {"hourly": ",".join(variables), "forecast_days": str(_DAYS), "timezone": "GMT"}
    common |= {"wind_speed_unit": "ms", "cell_selection": "nearest"}
    common |= {"models": model} if model else {}
    places = np.stack(np.meshgrid(lats, (lons + 180) % 360 - 180, indexing="ij")).reshape(2, -1)
    parts = []
    for first in range(0, places.shape[1], PLACES_PER_REQUEST):
        some = places[:, first : first + PLACES_PER_REQUEST]
        lat, lon = (",".join(f"{value:g}" for value in axis) for axis in some)
        if not key:
            allowance.spend(some.shape[1] * (_ENSEMBLE_CALLS if model else 1))
        part = replies.ask(
            address,
            common | {"latitude": lat, "longitude": lon},
            secrets={"apikey": key} if key else {},
            parse=partial(_parse, source=redact(address), places=some.shape[1]),
            keep=None,
            advice="Check the address.",
        )
        parts.append(part)
    try:
        joined = xr.concat(parts, "place", join="exact")
    except ValueError:
        raise InputError(f"{redact(address)} changed between requests. Run again.") from None
    shape = joined.sizes["member"], joined.sizes["time"], len(lats), len(lons)
    gridded = {
        name: (("member", "time", "lat", "lon"), values.to_numpy().reshape(shape), values.attrs)
        for name, values in joined.items()
    }
    return xr.Dataset(gridded, {**joined.coords, "lat": lats, "lon": lons})


def _nodes(box: Box) -> tuple[Any, Any]:
    west, south, east, north = np.array(box) / CELL_DEGREES
    east += 360 / CELL_DEGREES * (east < west)
    lats = np.arange(np.floor(south), np.ceil(north) + 1) * CELL_DEGREES
    lons = np.arange(np.floor(west), np.ceil(east) + 1) * CELL_DEGREES
    if len(lats) * len(lons) > MAX_CELLS:
        raise InputError(
            f"The box holds {len(lats) * len(lons):,} cells, and Open-Meteo is asked for at most "
            f"{MAX_CELLS:,}. Use GRIB files for a territory of this size."
        )
    return lats, lons


def _parse(reply: Any, source: str, places: int) -> xr.Dataset:
    """Fields of (member, time, place)."""
    members = {n: from_json(own, source) for n, own in sorted(_split(reply).items())}
    first: Observed = next(iter(members.values()))
    times = np.unique(first.time)
    if len(first.time) != places * len(times):
        raise InputError(f"{source} did not give all {places} places. Try again later.")
    variables = {}
    for name, field in first.fields.items():
        absent = np.full(len(first.time), np.nan, np.float32)
        values = [
            m.fields[name].reports.value if name in m.fields else absent for m in members.values()
        ]
        # Unlike the archive's, a forecast's gust is the hour's maximum.
        statistic = "maximum" if name == "gust" else field.statistic
        attrs = {"units": field.units, "statistic": statistic, "interval_s": 3600}
        stacked = np.reshape(values, (len(members), places, -1)).swapaxes(1, 2)
        variables[name] = ("member", "time", "place"), stacked, attrs
    return xr.Dataset(variables, {"member": list(members), "time": times.astype("M8[s]")})


def _split(reply: Any) -> dict[int, Any]:
    """A reply for each member. Variables other than the control's end in `_member01` and so on."""
    members = defaultdict(list)
    for place in reply if isinstance(reply, list) else [reply]:
        try:
            own: dict[int, Any] = defaultdict(lambda: {"hourly": {}, "hourly_units": {}})
            for name in place["hourly"].keys() - {"time"}:
                stem, _, number = re.split(r"(_member)(?=\d+$)|$", name, maxsplit=1)
                for part in ("hourly", "hourly_units"):
                    own[int(number or 0)][part] |= {stem: place[part][name]}
            for member, parts in own.items():
                parts["hourly"]["time"] = place["hourly"]["time"]
                members[member].append(place | parts)
        except KeyError, TypeError, AttributeError:  # The reader says what is wrong with it.
            return {0: reply}
    return members or {0: reply}
