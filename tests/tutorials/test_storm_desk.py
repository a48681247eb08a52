"""The storm desk's tutorial, on simulated files."""

import geopandas as gpd
import pandas as pd
import pytest

from tests.tutorials import desk_files
from tests.tutorials.pages import run_page
from windthrow.pipelines import load_model


def peak_out(log):
    changes = pd.concat(
        [log.set_index(end)["out"] * sign for end, sign in (("on", -1), ("off", 1))]
    )
    return changes.groupby(level=0).sum().cumsum().max()


@pytest.mark.slow
def test_the_desk_trains_on_its_log_and_briefs_a_storm(tmp_path):
    desk_files.write(tmp_path)
    followed = run_page("storm-desk", tmp_path)
    table = pd.read_parquet(tmp_path / "results/table")
    assert table.groupby("event")["customers_out"].count().tolist() == [0, *[30] * 8, 0]
    features = set(load_model(tmp_path / "results/model").columns.inputs)
    assert features & {*desk_files.districts(), "customers"} == {"TREE_PCT", "customers"}

    log = pd.read_csv(tmp_path / "incidents.csv", sep=";", dtype={"District": str})
    for end in ("off", "on"):
        local = pd.to_datetime(log[f"Time {end}"], dayfirst=True)
        log[end] = local.dt.tz_localize(desk_files.ZONE, ambiguous=True)
    worst = table.loc[table["customers_out"].idxmax()]
    own = log[(log["District"] == worst["area"]) & log["off"].between(worst["start"], worst["end"])]
    assert worst["customers_out"] == peak_out(own.assign(out=own["Customers affected"]))

    assert all(word in followed.printed[1] for word in ("West", "East", "mutual aid"))
    assert "mutual aid" in (tmp_path / "results/forecast/briefing.html").read_text("utf-8")
    districts = desk_files.districts().astype({"DISTRICT": str}).set_index("DISTRICT")
    assert districts.loc[followed.names["worst"]["area"], "TREE_PCT"].min() > 40
    assert len(gpd.read_file(tmp_path / "tomorrow.gpkg", layer="areas")) == 30
