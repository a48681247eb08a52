"""Every form that weather comes in gives the same store."""

import zipfile

import numpy as np
import pytest
import xarray as xr

from tests.weather_archives import Folder, serving
from tests.weather_files import (
    LATS,
    LONS,
    assert_holds,
    era5,
    grib,
    hours,
    stored,
    truth,
    write_new_cds,
    write_old_cds,
)
from windthrow.engine.errors import InputError
from windthrow.pipelines import collect, ingest_weather
from windthrow.pipelines.weather.source import weather_cube
from windthrow.storage.location import Location

TIMES = hours("2020-01-31T20", 30)
NAMES, FIELDS = ("fg10", "msl", "tp", "t2m"), ("gust", "pressure", "precipitation", "temperature")


def as_zip(path, dataset):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for step_type, names in {
            "instant": ["msl", "t2m"],
            "max": ["fg10"],
            "accum": ["tp"],
        }.items():
            member = write_new_cds(path.with_name("member"), dataset[names])
            archive.write(member, f"data_stream-oper_stepType-{step_type}.nc")
        archive.writestr("../README.txt", "licence")
    return path


def as_grib(path, _):
    path.write_bytes(grib(TIMES[::-1], NAMES))
    return path


def saved(write, **options):
    return lambda path, dataset: (write(dataset, path, **options), path)[1]


FORMS = {
    "new CDS": lambda path, dataset: write_new_cds(path, dataset, chunks=(7, 3, 4)),
    "old CDS": write_old_cds,
    "zip named .nc": as_zip,
    "mixed GRIB": as_grib,
    "uncompressed": saved(xr.Dataset.to_netcdf),
    "CDF-5": saved(xr.Dataset.to_netcdf, format="NETCDF3_64BIT_DATA", engine="netcdf4"),
    "Zarr 2": saved(xr.Dataset.to_zarr, zarr_format=2),
    "Zarr 3": saved(xr.Dataset.to_zarr, consolidated=False),
    "in memory": lambda _, dataset: dataset,
    "Dask": lambda _, dataset: dataset.chunk(valid_time=4),
    "turned about": lambda path, dataset: write_new_cds(
        path,
        dataset.assign_coords(longitude=LONS % 360)
        .sortby(["latitude", "longitude"])
        .isel(valid_time=np.random.default_rng(0).permutation(len(TIMES)))
        .transpose("longitude", "valid_time", "latitude"),
    ),
    "our own store": lambda path, dataset: (ingest_weather(dataset, to=path), path)[1],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_fields(tmp_path, form):
    source = FORMS[form](tmp_path / "era5.nc", era5(TIMES, NAMES))
    result = ingest_weather(source, to=tmp_path / "w.zarr").load()
    assert (result["lat"].values.tolist(), result["lon"].values.tolist()) == (
        list(LATS),
        list(LONS),
    )
    assert_holds(result, TIMES, FIELDS)
    kinds = [[result[f].attrs[key] for key in ("units", "statistic", "interval_s")] for f in FIELDS]
    assert kinds == [
        ["m/s", "maximum", 3600],
        ["hPa", "instant", 0],
        ["mm", "sum", 3600],
        ["degC", "instant", 0],
    ]


@pytest.mark.parametrize("form", ["new CDS", "old CDS", "zip named .nc", "mixed GRIB", "Zarr 2"])
def test_sources_and_the_store_may_be_in_a_bucket(tmp_path, bucket, form):
    source = FORMS[form](tmp_path / "era5.nc", era5(TIMES, NAMES))
    Location.of(bucket).fs.put(str(source), f"{bucket}/era5.nc", recursive=source.is_dir())
    assert_holds(ingest_weather(f"{bucket}/era5.nc", to=f"{bucket}/w.zarr").load(), TIMES, FIELDS)


def test_a_file_is_read_from_the_web_without_recording_its_token(tmp_path):
    write_new_cds(tmp_path / "era5.nc", era5(TIMES))
    with serving(Folder(tmp_path)) as url:
        result = ingest_weather(f"{url}/era5.nc?token=secret", to=tmp_path / "w.zarr")
    assert_holds(result.load(), TIMES)
    files = (path for path in (tmp_path / "w.zarr").rglob("*") if path.is_file())
    assert not any(b"secret" in path.read_bytes() for path in files)


def test_grib_2_may_run_northward_across_zero_with_missing_cells(tmp_path):
    import eccodes

    values = era5(TIMES[:1], ["msl"])["msl"].values[0].astype("f8")
    values[0, 1] = 9999
    keys = {"paramId": 151, "dataDate": 20200131, "dataTime": 2000, "Ni": 6, "Nj": 4}
    keys |= {"jScansPositively": 1, "bitmapPresent": 1, "bitsPerValue": 16}
    for name, ends in {"latitude": (49.25, 50.0), "longitude": (359.5, 0.75)}.items():
        keys[f"{name}OfFirstGridPointInDegrees"], keys[f"{name}OfLastGridPointInDegrees"] = ends
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    eccodes.codes_set_key_vals(handle, keys)
    eccodes.codes_set_values(handle, values[::-1].ravel())
    (tmp_path / "a.grib2").write_bytes(eccodes.codes_get_message(handle))
    result = ingest_weather(tmp_path / "a.grib2", to=tmp_path / "w")
    expected = np.where(values == 9999, np.nan, values / 100)
    np.testing.assert_allclose(result["pressure"].sel(time=TIMES[0], lon=LONS), expected, atol=1e-3)


def test_an_expver_dimension_is_merged_and_never_summed(tmp_path):
    final, early = era5(TIMES), era5(TIMES, shift=3)
    time = final["valid_time"]
    both = xr.concat([final.where(time < TIMES[20]), early.where(time >= TIMES[18])], "expver")
    both = both.assign_coords(expver=[1, 5]).transpose("valid_time", "expver", ...)
    with collect() as summary:
        result = ingest_weather(write_old_cds(tmp_path / "a.nc", both), to=tmp_path / "w").load()
    assert_holds(result.sel(time=TIMES[:20]), TIMES[:20])
    assert_holds(result.sel(time=TIMES[20:]), TIMES[20:], shift=3)
    assert summary["weather", "steps with preliminary data"] == 10


def ncar(path, name, own, starts, *, running=False):
    times = (starts[:, None] + np.arange(1, 13).astype("m8[h]")).ravel()
    variable = era5(times, [name])[name]
    values = variable.values.reshape(len(starts), 12, len(LATS), len(LONS))
    dims = ("forecast_initial_time", "forecast_hour", "latitude", "longitude")
    coords = dict(
        zip(
            dims, (starts, (dims[1], np.arange(1, 13), {"units": "hours"}), LATS, LONS), strict=True
        )
    )
    variables = {own: (dims, values.cumsum(1) if running else values, variable.attrs)}
    dataset = xr.Dataset(variables | {"utc_date": (dims[0], np.arange(len(starts)))}, coords)
    dataset.to_netcdf(path, encoding={own: {"zlib": True, "chunksizes": (1, 12, 4, 6)}})
    return path


@pytest.mark.parametrize("together", [True, False])
def test_ncar_forecast_files_give_gust_and_total_precipitation(tmp_path, together):
    starts, times = hours("2014-01-31T06", 3, 12), hours("2014-01-31T07", 36)
    names = {"lsp": "LSP", "fg10": "VAR_10FG", "cp": "CP"}
    files = [ncar(tmp_path / f"{own}.nc", name, own, starts) for name, own in names.items()]
    for some in [files] if together else files:
        result = ingest_weather(some, to=tmp_path / "w").load()
    assert_holds(result, times, ["gust"])
    total = truth("large_scale_precipitation", times) + truth("convective_precipitation", times)
    np.testing.assert_allclose(result["precipitation"], total, atol=1e-4)
    later = ingest_weather(era5(times, ["tp"]), to=tmp_path / "w").load()
    assert_holds(later, times, ["precipitation"])


def era5_land(path):
    dataset = era5(hours("2020-01-01T01", 48), ["tp", "u10"], lons=np.arange(12) / 4)
    totals = dataset["tp"].values.reshape(2, 24, 4, 12).cumsum(1).reshape(48, 4, 12)
    return write_old_cds(path, dataset.assign(tp=dataset["tp"].copy(data=totals)))


@pytest.mark.parametrize(
    "write",
    [
        era5_land,
        lambda path: ncar(path, "lsp", "LSP", hours("2014-01-31T06", 3, 12), running=True),
        lambda path: path.write_bytes(grib(TIMES, ["tp"], running=True)),
    ],
)
def test_running_totals_are_never_stored_as_hourly(tmp_path, write):
    write(tmp_path / "a.nc")
    with pytest.raises(InputError, match=r"a\.nc: .* holds running totals"):
        ingest_weather(tmp_path / "a.nc", to=tmp_path / "w")
    assert not (tmp_path / "w").exists()


def test_fields_limits_what_is_stored(tmp_path, cli):
    code, _ = cli(
        "ingest", "weather", era5_land(tmp_path / "a.nc"), "--to", tmp_path / "w", "--fields", "u10"
    )
    assert (code, list(stored(tmp_path / "w"))) == (0, ["wind_u"])
    with pytest.raises(InputError, match="No source holds 'gsut'"):
        ingest_weather(tmp_path / "a.nc", to=tmp_path / "w", fields="wind_u,gsut")


def test_both_gusts_in_one_download_are_kept_apart(tmp_path):
    dataset = era5(TIMES, ["fg10"]).assign(era5(TIMES, ["i10fg"], shift=-1))
    result = ingest_weather(dataset, to=tmp_path).load()
    assert_holds(result, TIMES, ["gust"])
    np.testing.assert_array_equal(result["instant_gust"], result["gust"] - 1)


def test_time_bounds_give_the_interval_and_its_end(tmp_path):
    dataset = era5(hours("2020-01-01", 4, 3), ["tp"]).rename(tp="precip", valid_time="time")
    edges = dataset["time"].values[:, None] + np.array([0, 3], "m8[h]")
    dataset["time"].attrs["bounds"] = "edges"
    result = ingest_weather(dataset.assign(edges=(("time", "side"), edges)), to=tmp_path)
    np.testing.assert_array_equal(result["time"], edges[:, 1])
    assert result["precipitation"].attrs["interval_s"] == 3 * 3600


def test_further_fields_get_safe_names_and_the_rest_is_reported(tmp_path):
    dataset = era5(TIMES, ["fg10"])
    gust = dataset["fg10"]
    extra = {"../../Escape": gust, "TIME": gust, "_windthrow": gust, "bare": gust.drop_attrs()}
    extra |= {"mask": gust[0].drop_vars("valid_time"), "aloft": gust.expand_dims(level=[1, 2])}
    with collect() as summary:
        ingest_weather(dataset.assign(extra), to=tmp_path / "a" / "w")
    plain = xr.open_zarr(tmp_path / "a" / "w", chunks=None)
    assert sorted(plain.data_vars) == ["escape", "field_time", "gust", "windthrow"]
    assert [path.name for path in tmp_path.iterdir()] == ["a"]
    assert "'aloft' has a 'level' axis, 'bare' has no units, 'mask' has no time" in str(summary)


def test_spurious_winds_are_flagged_and_kept(tmp_path):
    dataset = era5(TIMES, ["u10"])
    dataset["u10"][13, 1, 1] = -130
    with collect() as summary:
        result = ingest_weather(dataset, to=tmp_path)
    assert summary["weather", "times with spurious wind"] == 1
    assert "spurious, at 2020-02-01T09:00:00" in str(summary)
    assert result["wind_u"].min() == -130


def test_box_and_period_select(tmp_path, cli):
    lats, lons = np.arange(90, -91, -15), np.arange(0, 360, 15)
    file = write_new_cds(tmp_path / "a.nc", era5(TIMES, lats=lats, lons=lons))
    options = ["--bbox", -30, -15, 20, 30, "--start", "2020-01-31T22:00", "--end", "2020-02-01"]
    assert cli("ingest", "weather", file, "--to", tmp_path / "w", *options)[0] == 0
    result = stored(tmp_path / "w")
    assert result["lon"].values.tolist() == [-30, -15, 0, 15]
    assert result["lat"].values.tolist() == [30, 15, 0, -15]
    assert_holds(result, TIMES[2:28])


def relabelled(name, **attrs):
    return lambda dataset: dataset.assign({name: dataset[name].drop_attrs().assign_attrs(attrs)})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (relabelled("fg10"), "'fg10' has no units"),
        (relabelled("msl", units="furlongs"), "unknown units 'furlongs'"),
        (relabelled("msl", units="hPa"), "impossible. Correct its units"),
        (lambda d: d.assign(fg10=d["fg10"].where(d["fg10"] > 1, -999)), "_FillValue"),
        (lambda d: d.assign(gust=d["fg10"]), "Both 'fg10' and 'gust'"),
        (lambda d: d.drop_vars("number").expand_dims(number=[0, 1]), "ensemble of 2 members"),
        (lambda d: d.drop_vars("latitude"), "no one-dimensional latitude"),
        (lambda d: d.assign_coords(valid_time=np.arange(30)), "not dates"),
        (lambda d: d.assign_coords(valid_time=hours("1930-01-01", 30)), "from 1940 to 2050"),
        (lambda d: d.rename(fg10="a", msl="b").drop_attrs(), "No variable can be stored"),
        (lambda d: d.where(False), "only missing values"),
    ],
)
def test_bad_input_is_named(tmp_path, cli, spoil, cause):
    file = write_new_cds(tmp_path / "a.nc", spoil(era5(TIMES)))
    code, printed = cli("ingest", "weather", file, "--to", tmp_path / "w")
    assert code == 1
    assert cause in printed


def test_later_stages_take_a_store_or_a_dataset(tmp_path):
    with weather_cube(era5(TIMES)) as cube:
        assert_holds(cube.to_xarray().load(), TIMES)
    assert not cube.output.folder.root.exists()
    ingest_weather(era5(TIMES)["fg10"], to=tmp_path)
    with weather_cube(tmp_path) as cube, weather_cube(cube) as same:
        assert (same, list(cube.fields)) == (cube, ["gust"])
