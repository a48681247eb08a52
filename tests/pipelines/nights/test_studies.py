"""Studies that `run` takes from granules to scores. Everything here is simulated."""

import numpy as np
import pandas as pd
import pytest

from tests.granules import DMSP_CELL, cell_areas, clips, composites, geotiff, segment
from windthrow.engine.lights.features import FEATURES
from windthrow.pipelines import collect, event_totals, plan, run

HURRICANES = {
    "Opal": ("F12", "1995-10-05"),
    "Danny": ("F14", "1997-07-19"),
    "Georges": ("F14", "1998-09-28"),
    "Ivan": ("F15", "2004-09-16"),
    "Dennis": ("F16", "2005-07-10"),
    "Katrina": ("F15", "2005-08-29"),
}
# 6,681 cells of 3 x 4 pixels, which is about the paper's 2.44 x 3.66 km.
SHAPE, PIXELS = (51, 131), np.ones((3, 4))


def simulate_hurricanes(folder):
    rng = np.random.default_rng(0)
    row, column = np.indices(SHAPE)
    customers = np.round(rng.lognormal(5, 0.7, SHAPE))
    usual = np.kron(np.clip(2 * np.sqrt(customers), 0, 63), PIXELS)
    areas = cell_areas(*SHAPE, DMSP_CELL * np.array(PIXELS.shape), customers=customers.ravel())
    areas.to_parquet(folder / "cells.parquet")
    geotiff(folder / "people.tif", np.float32(np.pad(np.kron(customers, PIXELS) / 5, (0, 1))))
    events, incidents = [], []
    for name, (satellite, date) in HURRICANES.items():
        landfall = pd.Timestamp(date, tz="UTC")
        events.append((name, landfall, landfall + pd.Timedelta(days=4)))
        composites(folder / "dmsp", f"{satellite}{landfall.year}", usual, usual * 0 + 95)
        near = np.exp(-(((column - rng.uniform(20, 110)) / 20) ** 2))
        share = (rng.random(SHAPE) < near) * rng.uniform(0.3, 1, SHAPE)
        hours = rng.uniform(12, 90, SHAPE)
        out = {"area": areas["area"], "customers_out": np.round(share * customers).ravel()}
        ends = landfall + pd.to_timedelta(np.round(hours).ravel(), "h")
        incidents.append(
            pd.DataFrame(out | {"start": landfall, "end": ends}).query("customers_out > 0")
        )
        for night in range(4):
            vis = usual * np.kron(1 - share * (hours > 24 * night + 2), PIXELS)
            cloud = np.kron(np.abs(row - rng.uniform(0, 51)) < 30 - 8 * night, PIXELS)
            scene = f"{satellite}{landfall + pd.Timedelta(days=night):%Y%m%d}0200"
            seen = np.clip(vis * rng.uniform(0.9, 1.1) + rng.normal(0, 2, vis.shape), 0, 63)
            segment(folder / "dmsp", scene, np.where(cloud, 3, seen), flag=cloud)
    pd.DataFrame(events, columns=["event", "start", "end"]).to_csv(
        folder / "events.csv", index=False
    )
    pd.concat(incidents).to_csv(folder / "outages.csv", index=False)


@pytest.mark.slow
def test_six_hurricanes_from_granules_to_scores(tmp_path):
    simulate_hurricanes(tmp_path)
    study = tmp_path / "study.toml"
    study.write_text(
        'output = "out"\n[areas]\nfile = "cells.parquet"\n[events]\nfile = "events.csv"\n'
        '[outages]\nfiles = "outages.csv"\n'
        '[lights]\nfiles = "dmsp"\nuse = "nightly"\npopulation = "people.tif"\n'
    )
    run(study)
    table = pd.read_parquet(tmp_path / "out/table")
    assert (table["area"].nunique(), set(table["event"])) == (6681, set(HURRICANES))
    assert table[list(FEATURES)].notna().all(axis=None)
    held_out = pd.read_parquet(tmp_path / "out/evaluation/predictions.parquet")
    totals = event_totals(held_out)
    assert totals["expected"].sum() == pytest.approx(held_out["expected"].sum(), rel=1e-4)
    agreement = totals.groupby("model")[["expected", "customers_out"]].corr().iloc[::2, 1]
    assert agreement.max() > 0.9
    assert (tmp_path / "out/map.png").exists()
    with collect() as summary:
        run(study)
    assert not [line for line in str(summary).splitlines() if "written" in line]


@pytest.mark.slow
def test_lights_label_a_table_where_no_utility_reports(tmp_path):
    nights = np.full((30, 4, 4), 40.0)
    nights[10, :2], nights[20, :1], nights[20:25, 3, 3] = 10, 20, np.nan
    clips(tmp_path / "in", nights, cell=0.01)
    cell_areas(4, 4, 0.01, customers=100).to_parquet(tmp_path / "areas.parquet")
    (tmp_path / "events.csv").write_text(
        "event,start,end\na,2021-02-11,2021-02-11\nb,2021-02-21,2021-02-21\n"
    )
    study = {
        "output": str(tmp_path / "out"),
        "skip": ["model", "map"],
        "areas": {"file": str(tmp_path / "areas.parquet")},
        "events": {"file": str(tmp_path / "events.csv")},
        "lights": {"files": str(tmp_path / "in"), "use": "labels"},
    }
    plan(study)
    assert not (tmp_path / "out").exists()
    run(study)
    table = pd.read_parquet(tmp_path / "out/table").dropna(subset="customers_out")
    labels = table.groupby("event")["customers_out"].agg(["sum", "count"])
    assert labels.values.tolist() == [[8 * 75, 16], [4 * 50, 15]]
    assert not [name for name in table if name.startswith("lights")]


def test_labels_count_the_customers_of_the_attributes(tmp_path):
    nights = np.full((12, 2, 2), 40.0)
    nights[10, 0] = 10
    areas = cell_areas(2, 2, 0.01, population=9999)
    areas.to_parquet(tmp_path / "areas.parquet")
    (tmp_path / "meters.csv").write_text("area,meters\na3,1\na2,1\na1,200\na0,100\n")
    study = {
        "output": str(tmp_path / "out"),
        "skip": ["model", "map"],
        "areas": {"file": str(tmp_path / "areas.parquet")},
        "attributes": {"tables": str(tmp_path / "meters.csv"), "customers": "meters"},
        "lights": {"files": str(clips(tmp_path / "in", nights, cell=0.01)), "use": "labels"},
    }
    run(study)
    assert pd.read_parquet(tmp_path / "out/table")["customers_out"].tolist() == [75, 150, 0, 0]
