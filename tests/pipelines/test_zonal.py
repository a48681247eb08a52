import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource

from tests.cubes import write_cube
from tests.studies import districts, storm
from windthrow import pipelines
from windthrow.engine.errors import InputError
from windthrow.engine.grid import Grid

GRID = Grid(lat0=53.5, lon0=10.5, dlat=1, dlon=1, rows=4, columns=6)
SHAPES = [shapely.Point(12, 51.8).buffer(1.1), shapely.box(15, 51, 17, 52), shapely.box(0, 0, 1, 1)]
AREAS = gpd.GeoDataFrame({"code": ["007", "half", "away"]}, geometry=SHAPES, crs=4326)


@pytest.fixture
def frames():
    values = np.random.default_rng(0).uniform(0, 30, (30, *GRID.shape)).astype("f4")
    values[:, 2, 1] = values[3] = np.nan
    return values


@pytest.fixture
def store(tmp_path, frames):
    arrays = {"gust": frames, "pressure": frames + 990}
    write_cube(tmp_path / "w.zarr", GRID, "2020-01-01", arrays, block_steps=12)
    return tmp_path / "w.zarr"


def test_the_command_matches_exactextract(cli, tmp_path, store, frames):
    AREAS.to_crs(4326).to_parquet(tmp_path / "a.parquet")
    options = ["--areas", tmp_path / "a.parquet", "--id", "code", "--to", tmp_path / "z"]
    code, text = cli("zonal", store, *options)
    assert code == 0
    assert "areas outside the raster: 1" in text
    assert "rows: 87" in text
    values = pd.read_parquet(tmp_path / "z" / "values").set_index(["time", "area"])
    last = values.loc["2020-01-02T05:00Z"]
    true_area = np.repeat(GRID.cell_area_km2[:, None], GRID.columns, axis=1)
    raster, weights = (NumPyRasterSource(image, *GRID.bounds) for image in (frames[-1], true_area))
    wanted = ["weighted_mean", "weighted_stdev", "min", "max"]
    expected = exact_extract(raster, AREAS[:2], wanted, weights=weights, output="pandas")
    found = last[["gust_mean", "gust_std", "gust_min", "gust_max"]]
    np.testing.assert_allclose(found[:2], expected, rtol=1e-5, atol=1e-5)
    assert found.loc["away"].isna().all()
    assert last["pressure_coverage"].tolist()[1:] == [0.5, 0]


def test_a_rerun_redoes_only_the_changed_block(bucket, store, frames):
    def parts(**options):
        with pipelines.collect() as summary:
            pipelines.zonal(store, areas=AREAS, id="code", to=bucket, **options)
        return summary["zonal", "parts written"], summary["zonal", "parts up to date"]

    assert (parts(), parts(workers=1)) == ((3, 0), (0, 3))
    write_cube(store, GRID, "2020-01-02T02", {"gust": frames[:1]})
    assert parts() == (1, 2)


def test_fields_and_period_are_chosen_and_parts_stay_small(tmp_path, store, monkeypatch):
    options = {"areas": AREAS, "id": "code", "fields": "gust", "start": "2020-01-01T02:00"}
    whole = pipelines.zonal(store, to=tmp_path / "a", end="2020-01-01", **options).compute()
    assert whole["time"].nunique() == 21
    assert "pressure_mean" not in whole
    monkeypatch.setattr("windthrow.pipelines.regions.values._PART_BYTES", 200)
    cut = pipelines.zonal(store, to=tmp_path / "b", end="2020-01-01", **options)
    assert cut.npartitions > 10
    pd.testing.assert_frame_equal(*(f.reset_index(drop=True) for f in (cut.compute(), whole)))


def test_a_dataset_in_memory(tmp_path):
    values = pipelines.zonal(storm("2020-01-01", 20), areas=districts(), to=tmp_path).compute()
    assert values.groupby("area")["gust_mean"].max()[:6].tolist() == [20, 21, 22, 23, 24, 25]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"areas": AREAS[2:]}, "lie outside"),
        ({"fields": ["gusts"]}, "no field 'gusts'. Use gust"),
        ({"start": "2021"}, "no data in the period"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, store, options, message):
    with pytest.raises(InputError, match=message):
        pipelines.zonal(store, id="code", to=tmp_path / "z", **{"areas": AREAS} | options)
    assert not (tmp_path / "z").exists()
