"""Small weather files in the forms that ERA5 comes in, with values that encode their place."""

import numpy as np
import xarray as xr

from windthrow.storage.cube import Cube
from windthrow.storage.weather.store import WEATHER

LATS, LONS = 50 - 0.25 * np.arange(4), -0.5 + 0.25 * np.arange(6)
# ERA5's name: its units, the stored field, and the factor and offset from stored values to it.
ERA5 = {
    "fg10": ("m s**-1", "gust", 1, 0),
    "i10fg": ("m s**-1", "gust", 1, 0),
    "u10": ("m s**-1", "wind_u", 1, 0),
    "msl": ("Pa", "pressure", 100, 0),
    "t2m": ("K", "temperature", 1, 273.15),
    "tp": ("m", "precipitation", 1e-3, 0),
    "lsp": ("m", "large_scale_precipitation", 1e-3, 0),
    "cp": ("m", "convective_precipitation", 1e-3, 0),
}


def hours(start, count, step=1):
    return (np.datetime64(start, "h") + step * np.arange(count)).astype("M8[ns]")


def truth(field, times, lats=LATS, lons=LONS):
    """In stored units. Any two neighbours in time or space differ, and rain comes and goes."""
    hour = np.asarray(times).astype("M8[h]").astype(int)[:, None, None]
    row, column = np.round(np.asarray(lats) * 4)[:, None], np.round(np.asarray(lons) % 360 * 4)
    pattern = (hour * 37 + row * 11 + column * 5 + len(field)) % 101 / 4
    return (pattern + (980 if field == "pressure" else 0)).astype("f4")


def era5(times, names=("fg10", "msl"), *, lats=LATS, lons=LONS, expver=None, shift=0.0):
    """A dataset as the CDS has sent it since 2024. `shift` is added in stored units."""
    variables = {}
    for name in names:
        units, field, factor, offset = ERA5[name]
        values = (truth(field, times, lats, lons).astype("f8") + shift) * factor + offset
        dims = ("valid_time", "latitude", "longitude")
        variables[name] = (dims, values.astype("f4"), {"units": units})
    coords = {"valid_time": times, "latitude": lats, "longitude": lons, "number": 0}
    if expver is not None:
        coords["expver"] = ("valid_time", np.resize(expver, len(times)))
    return xr.Dataset(variables, coords)


def write_new_cds(path, dataset, chunks=None):
    encoding = {"zlib": True, "complevel": 1, "chunksizes": chunks}
    dataset.to_netcdf(path, encoding=dict.fromkeys(dataset.data_vars, encoding))
    return path


def write_old_cds(path, dataset):
    """Classic NetCDF with float32 coordinates, packed to this file's own range."""
    old = dataset.drop_vars("number").rename(valid_time="time")
    encoding = {name: {"dtype": "f4"} for name in ("latitude", "longitude")}
    for name, variable in old.data_vars.items():
        low, high = float(variable.min()), float(variable.max())
        packing = {"scale_factor": (high - low) / 65532, "add_offset": (high + low) / 2}
        encoding[name] = packing | {"dtype": "i2", "_FillValue": -32767}
    old.to_netcdf(path, format="NETCDF3_64BIT", encoding=encoding, unlimited_dims=["time"])
    return path


def grib(times, names=("fg10", "msl"), *, lats=LATS, lons=LONS, expver="0001", running=False):
    """GRIB 1 as ERA5 has it: gusts and sums are steps of forecasts from 06 and 18 UTC."""
    import eccodes

    parameters = {"fg10": 49, "msl": 151, "tp": 228, "t2m": 167}
    dataset, messages = era5(times, names, lats=lats, lons=lons), []
    for n, name in ((n, name) for n in range(len(times)) for name in names):
        valid = times[n].astype("M8[h]")
        step = (valid.astype(int) - 7) % 12 + 1 if name in ("fg10", "tp") else 0
        start = (valid - np.timedelta64(step, "h")).item()
        keys = {
            "paramId": parameters[name],
            "expver": expver,
            "dataDate": int(f"{start:%Y%m%d}"),
            "dataTime": start.hour * 100,
            "Ni": len(lons),
            "Nj": len(lats),
            "latitudeOfFirstGridPointInDegrees": lats[0],
            "latitudeOfLastGridPointInDegrees": lats[-1],
            "longitudeOfFirstGridPointInDegrees": lons[0],
            "longitudeOfLastGridPointInDegrees": lons[-1],
            "iDirectionIncrementInDegrees": lons[1] - lons[0],
            "jDirectionIncrementInDegrees": lats[0] - lats[1],
            "bitsPerValue": 16,
        }
        if step:
            keys["stepType"] = "max" if name == "fg10" else "accum"
            keys["stepRange"] = f"{0 if running else step - 1}-{step}"
        handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
        for key, value in keys.items():
            eccodes.codes_set(handle, key, value)
        eccodes.codes_set_values(handle, dataset[name].values[n].ravel().astype("f8"))
        messages.append(eccodes.codes_get_message(handle))
        eccodes.codes_release(handle)
    return b"".join(messages)


def stored(store):
    return Cube.open(store, WEATHER).to_xarray().load()


def assert_holds(dataset, times, fields=("gust", "pressure"), *, atol=1e-3, shift=0.0):
    """The fields have their true values at these times, and none at any other."""
    for field in fields:
        expected = truth(field, times, dataset["lat"], dataset["lon"]) + shift
        np.testing.assert_allclose(dataset[field].sel(time=times), expected, atol=atol, rtol=0)
        assert int(dataset[field].notnull().any(["lat", "lon"]).sum()) == len(times)


def content(store):
    """Every recorded file's digest, with each frame's status."""
    pieces = Cube.open(store, WEATHER).output.pieces.values()
    return {
        p.name: ({n: tuple(f) for n, f in p.files.items()}, p.meta.get("status")) for p in pieces
    }
