"""`lights` on a simulated town: eight normal nights, cloud, a gap, a blackout and its repair."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from tests.granules import cell_areas, clips, geotiff, tile
from windthrow.engine.errors import InputError
from windthrow.pipelines import collect, export, ingest_lights, lights, run
from windthrow.pipelines.figures.night_map import LIT_COLOUR, UNOBSERVED_COLOUR
from windthrow.pipelines.nights.event_features import event_features, event_labels
from windthrow.storage.lights.store import NIGHTS
from windthrow.storage.location import Location
from windthrow.storage.publishing import Output

AREAS = cell_areas(1, 4, (0.05, 0.05), population=1000, customers=400)
STORM = pd.DataFrame({"event": ["$ice$"], "start": ["2021-02-09"], "end": ["2021-02-10T23:00"]})
NAN = np.nan
LEVELS = [*[[40] * 4] * 8, [NAN] * 4, None, [10, 20, 40, NAN], [10, 40, 40, NAN], [40] * 4]


def frame(levels):
    return None if levels is None else np.kron([levels], np.ones((5, 5)))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    ingest_lights(
        clips(folder / "in", [frame(night) for night in LEVELS], cell=0.01), to=folder / "s"
    )
    return folder / "s"


@pytest.fixture(scope="module")
def found(store):
    lights(store, areas=AREAS, to=store.parent / "o")
    return store.parent / "o"


def by_night(folder, column, table="estimates"):
    return pd.read_parquet(folder / table).pivot(index="time", columns="area", values=column)


def test_states_losses_and_people(found):
    states = by_night(found, "state").astype(str).values[7:].tolist()
    assert states == [
        ["lit"] * 4,
        ["unobserved"] * 4,
        ["unobserved"] * 4,
        ["dark", "dark", "lit", "unobserved"],
        ["dark", "lit", "lit", "unobserved"],
        ["lit"] * 4,
    ]
    night = pd.read_parquet(found / "estimates").query("time.dt.day == 11")
    np.testing.assert_allclose(night["loss"], [0.75, 0.5, 0, NAN], atol=1e-6)
    np.testing.assert_allclose(night["people_affected"], [750, 500, 0, NAN], atol=1e-3)
    assert ((night["loss_low"] < night["loss"]) & (night["loss"] < night["loss_high"]))[:3].all()


def test_the_blackout_is_found_with_its_impacts_and_recovery(found):
    assert pd.read_parquet(found / "events")["event"].tolist() == ["blackout-2021-02-11"]
    impacts = pd.read_parquet(found / "impacts")
    assert impacts["nights_dark"].tolist() == [2, 1, 0, 0]
    assert impacts["nights_unobserved"].tolist() == [0, 0, 0, 2]
    assert impacts["recovered"].dt.day.tolist()[:2] == [13, 12]
    assert impacts["customers_out"].tolist() == pytest.approx([300, 200, 0, NAN], nan_ok=True)
    curve = pd.read_parquet(found / "recovery")[8:]
    np.testing.assert_allclose(curve["light_share"], [NAN, NAN, 70 / 120, 0.75, 1], rtol=1e-5)
    np.testing.assert_allclose(curve["people_affected"], [NAN, NAN, 1250, 750, 0], rtol=1e-5)


def test_the_map_greys_only_what_was_unobserved(found):
    pixels = np.round(255 * imread(found / "map.png")[..., :3])
    before, during, after = np.array_split(pixels[: len(pixels) * 6 // 10, 70:1280], 3, axis=1)

    def shows(panel, colour):
        return (np.abs(panel - colour).max(axis=2) < 5).sum() > 2000

    assert [shows(panel, LIT_COLOUR) for panel in (before, during, after)] == [True] * 3
    assert [shows(panel, UNOBSERVED_COLOUR) for panel in (before, during, after)] == [
        False,
        True,
        False,
    ]


def test_listed_events_give_features_and_labels(store, tmp_path):
    lights(store, areas=AREAS, to=tmp_path, events=STORM, map_event="$ice$")
    features = event_features(tmp_path, STORM)
    np.testing.assert_allclose(features["lights_loss_max"], [0.75, 0.5, 0, 0], atol=1e-6)
    np.testing.assert_allclose(features["lights_dark_share"], [2 / 3, 1 / 3, 0, 0], atol=1e-6)
    assert event_labels(tmp_path)["customers_out"].tolist() == [300, 200, 0]
    unseen = event_features(tmp_path, STORM.assign(start="2020-01-01", end="2020-01-02"))
    assert unseen.drop(columns=["area", "event"]).isna().all(axis=None)
    with pytest.raises(InputError, match=r"Choose from: \$ice\$"):
        lights(store, areas=AREAS, to=tmp_path, events=STORM, map_event="other")


def test_nights_of_a_listed_event_stay_out_of_the_baseline(tmp_path):
    nights = [frame([level] * 4) for level in (40, 40, 20, 20, 20, 20, 20)]
    ingest_lights(clips(tmp_path / "in", nights, cell=0.01), to=tmp_path / "s")
    lights(tmp_path / "s", areas=AREAS, to=tmp_path / "o", events=STORM.assign(start="2021-02-03"))
    assert by_night(tmp_path / "o", "loss").values[-1] == pytest.approx([0.5] * 4)


def test_settings_take_effect_and_a_rerun_redoes_only_what_they_touch(store, tmp_path, cli):
    AREAS.assign(residents=10).to_file(tmp_path / "areas.gpkg")
    command = [
        "lights",
        store,
        "--areas",
        tmp_path / "areas.gpkg",
        "--id",
        "area",
        "--to",
        tmp_path,
    ]
    assert "area-nights dark: 3" in cli(*command)[1]
    assert "written" not in cli(*command)[1]
    printed = cli(*command, "--dark-loss", 0.6, "--population", "residents")[1]
    assert "area-nights dark: 2" in printed
    assert "parts written" not in printed
    assert by_night(tmp_path, "people_affected").max(axis=None) == pytest.approx(7.5)
    assert cli(*command, "--values-only", "--start", "2021-02-11", "--end", "2021-02-12")[0] == 0
    assert len(pd.read_parquet(tmp_path / "values")) == 8
    assert not (tmp_path / "map.png").exists()
    for option, cause in (
        (["--min-clear", 90], "share from 0 to 1"),
        (["--population", "folk"], "neither a raster nor a column"),
        (["--start", "2022"], "holds no night"),
    ):
        code, printed = cli(*command, *option)
        assert (code, cause in printed) == (1, True), printed


def test_an_area_night_needs_over_90_percent_clear(store, bucket):
    # The last area is clouded, so these are 95 %, 90 % and 50 % clear.
    areas = pd.concat(cell_areas(1, 1, (0.05, 0.1), west=west) for west in (-89.945, -89.94, -89.9))
    options = {"areas": areas.assign(area=list("abc")), "to": bucket, "values_only": True}
    night = {"start": "2021-02-11", "end": "2021-02-11"}
    with collect() as summary:
        values = lights(store, **options, **night).compute()
    np.testing.assert_allclose(values["radiance_coverage"], [0.95, 0.9, 0.5], rtol=1e-5)
    np.testing.assert_allclose(values["radiance_mean"], [2900 / 95, NAN, NAN], rtol=1e-5)
    assert summary["lights", "area-nights missing, not clear enough"] == 2
    assert lights(store, **options, **night, min_clear=0.4).compute()["radiance_mean"].notna().all()


@pytest.mark.slow
def test_a_cluster_gives_the_same_tables(store, found, scheduler, tmp_path):
    ingest_lights(store.parent / "in", to=tmp_path / "s", scheduler=scheduler)
    lights(tmp_path / "s", areas=AREAS, to=tmp_path / "o", scheduler=scheduler)
    for table in ("values", "estimates", "impacts", "recovery"):
        frames = (pd.read_parquet(folder / table) for folder in (found, tmp_path / "o"))
        pd.testing.assert_frame_equal(*frames)


def test_remote_granules_across_the_antimeridian_reach_a_map(tmp_path, bucket):
    for day, level in enumerate([40, 40, 40, 40, 8, 40], 1):
        for at in ("h35v10", "h00v10"):
            file = tile(tmp_path, f"2022-01-0{day}", np.full((10, 10), level), at=at)
            (Location.of(bucket) / file.name).write(file.read_bytes())
    ingest_lights(bucket, to=tmp_path / "s", bbox=(178, -18, -178, -16))
    lights(tmp_path / "s", areas=cell_areas(1, 3, 1, 178.5, -16.5), to=tmp_path / "o")
    assert pd.read_parquet(tmp_path / "o/impacts")["peak_loss"].tolist() == pytest.approx([0.8] * 3)
    assert (tmp_path / "o/map.png").stat().st_size > 10_000


def test_the_map_takes_no_night_of_another_event_for_before(store, tmp_path):
    earlier = STORM.assign(event="earlier", start="2021-02-01", end="2021-02-08T23:00")
    with collect() as summary:
        lights(
            store, areas=AREAS, to=tmp_path, events=pd.concat([earlier, STORM]), map_event="$ice$"
        )
    assert Output.open(tmp_path, NIGHTS).pieces["map"].meta["frames"]["Before"] is None
    assert "no area has a verdict" in str(summary)


def test_the_summary_and_the_gis_layer_tell_the_blackout_without_far_areas(store, tmp_path):
    far = cell_areas(1, 1, 1, west=10, population=10**6).assign(area="far")
    with collect() as summary:
        lights(store, areas=pd.concat([far, AREAS]), to=tmp_path)
    assert summary["lights", "areas outside the raster"] == 1
    told = "at worst 2 areas dark, 1 lit and 1 unobserved (2021-02-11), about 1,"
    assert f"blackout-2021-02-11: {told}" in str(summary)
    assert "people affected, with 1,000 people unobserved" in str(summary)
    assert pd.read_parquet(tmp_path / "recovery")["people_unobserved"].max() == 4000
    layer = gpd.read_parquet(tmp_path / "map.parquet")
    assert layer.geom_equals_exact(AREAS.geometry, 1e-9, align=False).all()
    assert layer["state_during"].tolist() == ["dark", "dark", "lit", "unobserved"]
    assert layer["customers_out"].tolist() == pytest.approx([300, 200, 0, NAN], nan_ok=True)


def test_an_event_under_cloud_is_unknown_though_the_nights_after_are_lit(tmp_path):
    nights = [frame([level] * 4) for level in [40] * 5 + [NAN] * 5 + [40] * 2]
    ingest_lights(clips(tmp_path / "in", nights, cell=0.01), to=tmp_path / "s")
    with collect() as summary:
        lights(
            tmp_path / "s", areas=AREAS, to=tmp_path / "o", events=STORM.assign(start="2021-02-06")
        )
    assert "$ice$: no night of the event was seen" in str(summary)
    assert event_labels(tmp_path / "o").empty
    layer = gpd.read_parquet(tmp_path / "o/map.parquet")
    assert (set(layer["state_during"]), set(layer["state_after"])) == ({"unobserved"}, {"lit"})


def test_the_folder_exports_its_tables_with_the_shapes(found, tmp_path):
    export(found, to=tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["nights_dark"].tolist() == [2, 1, 0, 0]
    assert list(export(found, to=tmp_path / "a.gpkg")) == ["areas", "blackouts", "recovery"]
    layer = gpd.read_file(tmp_path / "a.gpkg", layer="blackouts")
    assert layer.geom_equals_exact(AREAS.geometry, 1e-9, align=False).all()


def test_a_study_of_months_tells_what_its_files_do_not_reach(tmp_path):
    for month, level in enumerate([40] * 5 + [10], 1):
        geotiff(tmp_path / f"in/2021-0{month}.tif", np.float32(frame([level] * 2)), cell=0.01)
    AREAS.to_parquet(tmp_path / "areas.parquet")
    study = {
        "output": str(tmp_path / "out"),
        "areas": {"file": str(tmp_path / "areas.parquet")},
        "lights": {"files": str(tmp_path / "in"), "bbox": tuple(AREAS.total_bounds)},
    }
    with collect() as summary:
        run(study)
    assert "none of these files reaches 50% of the store's box" in str(summary)
    page = (tmp_path / "out/report.html").read_text()
    assert "50 % in areas that no date shows" in page
    assert "Most months dark" in page
    export(study, to=tmp_path / "a.csv")
    people = pd.read_csv(tmp_path / "a.csv")["people_affected"].tolist()
    assert people == pytest.approx([750, 750, NAN, NAN], nan_ok=True)


def test_one_dim_area_is_not_told_as_a_blackout(tmp_path):
    nights = np.full((8, 5, 5), 40.0)
    nights[6, 0, 0] = 10
    ingest_lights(clips(tmp_path / "in", nights, cell=0.01), to=tmp_path / "s")
    with collect() as summary:
        lights(tmp_path / "s", areas=cell_areas(5, 5, 0.01), to=tmp_path / "o")
    assert summary["lights", "events found"] == 0
    assert "no blackout found: at worst 1 areas dark, 24 lit" in str(summary)
