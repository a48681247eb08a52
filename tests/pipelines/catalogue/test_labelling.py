import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from tests.cubes import write_cube
from tests.pipelines.catalogue.scenes import PLAINS, START, boxes
from windthrow.engine.errors import InputError
from windthrow.engine.storms import features, labels
from windthrow.pipelines import collect, label, load_model, storms

AREAS = gpd.GeoDataFrame(
    {"area": ["west", "east"]},
    geometry=[shapely.box(2, -1, 3, 1), shapely.box(3, -1, 9, 1)],
    crs=4326,
)


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    """Each hour: an object over both areas, one over the east, and one over neither."""
    folder = tmp_path_factory.mktemp("labels")
    placed = [(n, (18, 23), (at, at + 5), 20) for n in range(6) for at in (10, 25, 60)]
    gust = boxes(6, *placed, *((n, (20, 21), (12, 13), 30) for n in range(6)))
    names = ("temperature", "dewpoint", "wind_u", "wind_v", "water_vapour", "cape")
    names += ("surface_pressure", "boundary_layer_height", "precipitation")
    cube = write_cube(
        folder / "w", PLAINS, START, dict.fromkeys(("gust", *names), gust), block_steps=2
    )
    return storms(cube, to=folder / "s", gust=[15, 25])


def incidents(times, **place):
    starts = [f"2020-01-01T{time}Z" for time in times]
    return pd.DataFrame({"id": range(len(times)), "start": starts, "customers": 10, **place})


POINTS = incidents(
    ["00:10", "01:00", "01:30", "01:59", "02:00", "03:10"], lon=[2.6, 3, 3, 2.6, 6.5, 5], lat=0.01
)


def counts(table):
    return {
        (row.time.hour, round(row.lon)): row.outages for row in table.itertuples() if row.outages
    }


def test_points_belong_to_the_object_of_the_hour_in_which_they_start(catalogue, tmp_path):
    with collect() as summary:
        table = label(catalogue, POINTS, areas=AREAS, to=tmp_path, class_limit=3)
    assert counts(table) == {(1, 3): 1, (2, 3): 3, (3, 7): 1}
    assert table["time"].dt.hour.tolist() == [1, 1, 2, 2, 3, 3, 4, 4]  # The record says no more.
    assert table["damage_class"].tolist() == [1, 0, 2, 0, 0, 1, 0, 0]
    assert summary["label", "outages under no object"] == 1
    assert gpd.read_parquet(tmp_path)["object_id"].tolist() == table["object_id"].tolist()


def test_regions_give_all_their_outages_to_each_object_that_touches_them(catalogue, tmp_path, cli):
    incidents(["01:10", "01:20", "01:30"], area=["west", "east", "east"]).to_csv(
        tmp_path / "o.csv", index=False
    )
    AREAS.to_file(tmp_path / "a.gpkg")
    inputs = (
        catalogue.output.folder.root,
        tmp_path / "o.csv",
        "--areas",
        tmp_path / "a.gpkg",
        "--id",
        "area",
    )
    code, printed = cli(
        "label", *inputs, "--to", tmp_path / "t", "--count-customers", "--end", "2020-01-01"
    )
    table = gpd.read_parquet(tmp_path / "t")
    assert (code, counts(table), len(table)) == (0, {(2, 3): 30, (2, 7): 20}, 8), printed


@pytest.mark.slow
def test_a_labelled_table_is_trained_on_evaluated_and_plotted(tmp_path, cli):
    random, placed, log = np.random.default_rng(0), [], []
    for hour in range(0, 144, 24):
        for step in range(hour, hour + 6):
            placed.append((step, (18, 23), (10, 15), 18 + 5 * (step % 3) + random.random()))
            log += [START + np.timedelta64(60 * step - 30, "m")] * (0, 1, 4)[step % 3]
    cube = write_cube(tmp_path / "w", PLAINS, START, {"gust": boxes(126, *placed)})
    outages = pd.DataFrame({"start": log, "customers": 1, "lon": 3, "lat": 0.01}).reset_index()
    table, options = tmp_path / "table", {"areas": AREAS, "class_limit": 3, "timezone": "UTC"}
    found = storms(cube, to=tmp_path / "s")
    label(found, outages.rename(columns={"index": "id"}), to=table, **options)
    for command in (
        ("train", table, "--to", tmp_path / "m"),
        ("evaluate", table, "--folds", "2", "--to", tmp_path / "e"),
        ("plot", tmp_path / "e", "--to", tmp_path / "f"),
    ):
        code, printed = cli(*command)
        assert code == 0, printed
    assert not {"outages", "damage_class"} & set(load_model(tmp_path / "m").columns.inputs)
    held_out = pd.read_parquet(tmp_path / "e" / "predictions.parquet")
    held_out = held_out[held_out["model"] == held_out["model"].iloc[0]]
    right = held_out["predicted_class"] == held_out["damage_class"]
    assert right.mean() > 2 / 3  # Twice what guessing gets.
    assert (tmp_path / "f" / "confusion.png").exists()


def test_the_table_has_the_papers_features(catalogue, tmp_path, scheduler):
    table = label(catalogue, POINTS, areas=AREAS, to=tmp_path, scheduler=scheduler)
    assert len(set(features.USED)) == 35
    forest = {name for name in features.USED if name.startswith(("forest_age", *features.FOREST))}
    assert set(features.USED) - set(table) == forest
    assert (table["week"] == 1).all()
    assert "precipitation_sum" not in table
    strong = label(catalogue, POINTS, areas=AREAS, to=tmp_path, gust=25, all_features=True)
    assert counts(strong) == {(2, 3): 2}
    np.testing.assert_allclose(strong["precipitation_sum"], 30)


def test_outages_that_meet_no_object_are_refused(catalogue, tmp_path):
    with pytest.raises(InputError, match="No outage starts under a wind object"):
        label(catalogue, POINTS.assign(lat=4.0), areas=AREAS, to=tmp_path)


def test_the_80_percent_rule():
    outages = [0] * 50 + [1] * 6 + [2] * 2 + [3, 40]
    assert labels.class_limit(outages) == 3
    assert np.bincount(labels.damage_classes(outages, 3)).tolist() == [50, 8, 2]
