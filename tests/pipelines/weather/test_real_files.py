import numpy as np
import pytest
import xarray as xr
from scipy import ndimage

from windthrow.engine.errors import InputError
from windthrow.pipelines import collect, ingest_weather
from windthrow.storage.location import Location
from windthrow.storage.weather.containers import Copies, SourceFile
from windthrow.storage.weather.series import Selection


@pytest.mark.parametrize(
    ("file", "variable", "field", "factor", "steps"),
    [
        ("era5_msl_djf2025.zarr", "msl", "pressure", 0.01, 360),
        ("mslp.nc", "msl", "pressure", 0.01, 5),
        ("wgust_era5.nc", "i10fg", "gust", 1, 1),
        ("new-cds-split/data_stream-oper_stepType-accum.nc", "tp", "precipitation", 1000, 3988),
    ],
)
def test_values_match_xarray(real_data, tmp_path, file, variable, field, factor, steps):
    path = real_data / "weather" / file
    result = ingest_weather(path, to=tmp_path)[field].load()
    source = xr.open_dataset(path, engine="zarr" if path.is_dir() else "netcdf4")[variable]
    times = source[source.dims[0]].values
    expected = source.sel(longitude=result["lon"].values % 360, method="nearest") * factor
    np.testing.assert_allclose(result.sel(time=times), expected, rtol=2e-7, atol=1e-9)
    assert len(result["time"]) == steps
    assert result.drop_sel(time=times).isnull().all()


def test_joachim_has_its_stated_objects(real_data, tmp_path):
    gust = ingest_weather(real_data / "weather/joachim_wind_gust.grib", to=tmp_path)["gust"]
    assert [ndimage.label(frame >= 15)[1] for frame in gust.values] == [91, 84, 102, 92, 73]
    assert (gust.attrs["statistic"], gust.attrs["interval_s"]) == ("maximum", 6 * 3600)


def test_taiwan_lands_on_whole_hours(real_data, tmp_path):
    with collect() as summary:
        result = ingest_weather(real_data / "taiwan", to=tmp_path)
    source = xr.open_dataset(real_data / "taiwan/weather_Soudelor.nc")
    hours = source["time"].dt.round("h").values
    np.testing.assert_array_equal(result["gust"].sel(time=hours), source["gust"])
    assert result["precipitation"].attrs["interval_s"] == 3600
    assert summary["weather", "times rounded to five minutes"] == 17


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("old-cds-expver_2020_2021.nc", "monthly means"),
        ("zip-named-nc_era5_data.nc", "monthly means"),
        ("ens_storm.grib", "ensemble of 51 members"),
    ],
)
def test_what_a_store_cannot_hold_is_refused_by_name(real_data, tmp_path, file, cause):
    with pytest.raises(InputError, match=f"{file}.*{cause}"):
        ingest_weather(real_data / "weather" / file, to=tmp_path / "w")
    assert not (tmp_path / "w").exists()


def test_the_grib_reader_gives_members_and_leads(real_data):
    from windthrow.storage.weather.grib import index_grib

    file = SourceFile(Location.of(real_data / "weather/ens_storm.grib"))
    [gust] = index_grib(file, Selection(), Copies()).series
    assert len(set(zip(gust.members, gust.leads_s, strict=True))) == 51 * 3
    assert (gust.leads_s.min(), gust.meaning.interval_s) == (72 * 3600, 3 * 3600)
