import numpy as np
import pandas as pd
import pytest

from tests import forecast_files as files
from tests import studies
from tests.cubes import write_cube
from windthrow import pipelines
from windthrow.engine.errors import InputError
from windthrow.engine.grid import Grid
from windthrow.pipelines import collect, risk

GRID = Grid(lat0=53.5, lon0=10.5, dlat=1, dlon=1, rows=4, columns=6)
TIMES = pd.date_range("2001", "2008-12-31T18", freq="6h")
PEAKS = dict(zip(range(2001, 2009), [17, 24, 18, 20, 16, 22, 19, 21], strict=True))
AREAS = studies.districts().assign(canopy=np.arange(24) % 4 * 10.0)


@pytest.fixture(scope="module")
def model():
    """Outages rise with the gust and the canopy."""
    random = np.random.default_rng(0)
    rows = pd.concat([AREAS[["area", "customers", "canopy"]].assign(event=n) for n in range(30)])
    rows["gust_max"], rows["precip_sum"] = random.uniform(10, 30, 720), random.uniform(0, 9, 720)
    harm = (rows["gust_max"] - 16 + rows["canopy"] / 10).clip(lower=0)
    return pipelines.train(rows.assign(customers_out=random.poisson(harm**2)))


def archive(path, times=TIMES, *, lost=()):
    """Each 15 January has one storm. `lost` are fields with the times that they lack."""
    gust = np.full((len(times), 4, 6), 5, "f4")
    for year, peak in PEAKS.items():
        gust[times == f"{year}-01-15"] = peak + np.arange(6)
    fields = {"gust": gust, "precipitation": np.ones_like(gust)}
    for name, first, last in lost:
        fields[name][(times >= first) & (times < last)] = np.nan
    return write_cube(path, GRID, str(times[0]), fields, step_hours=6, block_steps=1460)


def losses(model, canopy=1):
    """Of (storm, area), straight from the model."""
    rows = AREAS.assign(canopy=AREAS["canopy"] * canopy, precip_sum=5)
    gusts = (peak + np.arange(24) % 6 for peak in PEAKS.values())
    return np.array([model.outlook(rows.assign(gust_max=gust)).expected for gust in gusts])


def test_every_storm_is_replayed_and_a_what_if_is_compared(model, tmp_path):
    options = {"weather": archive(tmp_path / "w"), "areas": AREAS, "to": tmp_path / "risk"}
    found = risk(model, what_if="canopy*0.5", return_periods_years=[2, 8, 100], **options)
    today, trimmed = losses(model), losses(model, 0.5)
    assert (found.card["years"], found.card["storms"]) == (pytest.approx(8), 8)
    annual = np.r_[today.mean(axis=0), trimmed.mean(axis=0)]
    np.testing.assert_allclose(found.areas["expected_annual"], annual, rtol=1e-5)
    change = found.totals.iloc[1]
    assert change["change"] == pytest.approx((trimmed - today).sum() / 8, rel=1e-4)
    assert change["change_low"] < change["change"] < change["change_high"] < 0
    assert found.table("storms")["event"][0] == "2002-01-15T0000Z"
    np.testing.assert_allclose(found.table("years")["expected"], today.sum(axis=1), rtol=1e-5)
    values = pd.read_parquet(tmp_path / "risk" / "values")
    assert values.query("scenario == 'today'")["expected"].tolist() == pytest.approx(today.ravel())

    levels = found.table("levels").query("scenario == 'today'")
    assert len(levels) == 25 * 3
    whole = levels[levels["area"].isna()]
    ranked = np.sort(today.sum(axis=1))
    assert ranked[3] < whole["customers_out"].iloc[0] < ranked[5]
    assert whole["open_above"].tolist() == whole["high"].isna().tolist() == [False, True, True]
    assert whole["beyond_record"].tolist() == whole["customers_out"].isna().tolist() == [0, 0, 1]
    assert any("intervals are open" in note for note in found.card["notes"])
    assert any("each area's own peak" in note for note in found.card["notes"])
    assert (
        found.table("curve").query("scenario == 'today'")["customers_out"].is_monotonic_increasing
    )


def test_gaps_are_not_quiet_years(model, tmp_path):
    lost = [("gust", "2002", "2003"), ("precipitation", "2004-01-14", "2004-01-16")]
    lost += [("precipitation", "2005", "2006")]
    found = risk(model, weather=archive(tmp_path / "w", lost=lost), areas=AREAS, to=tmp_path / "r")
    seen = losses(model).sum(axis=1)[[0, 2, 5, 6, 7]]
    assert found.totals["expected_annual"][0] == pytest.approx(seen.mean(), rel=1e-5)
    assert found.table("years")["coverage"].tolist() == pytest.approx(
        [1, 0, 1, 11 / 12, 0, 1, 1, 1]
    )
    assert found.table("storms")["expected"].isna().sum() == 2


def test_a_longer_record_replays_only_its_new_year(model, bucket, tmp_path):
    options = {"weather": archive(tmp_path / "w"), "areas": AREAS, "to": bucket}
    risk(model, end="2007", **options)
    with collect() as summary:
        assert risk(model, **options).card["storms"] == 8
    assert (summary["risk", "years written"], summary["risk", "years up to date"]) == (1, 7)


def test_a_study_with_weather_only_for_its_storms_gets_no_annual_figures(scene, cli):
    code, text = cli("risk", scene.file(risk={"what_if": "poles=0", "return_periods_years": 3}))
    assert code == 0, text
    assert "no annual figures" in text
    storms = pd.read_parquet(scene.output / "risk" / "storms.parquet")
    assert storms["scenario"].unique().tolist() == ["today", "poles=0"]
    storms = storms.query("scenario == 'today'").set_index("event")
    predicted = pd.read_parquet(scene.output / "predictions.parquet").groupby("event")["expected"]
    assert storms["expected"].to_dict() == pytest.approx(predicted.sum().to_dict())
    observed = studies.totals().groupby("event")["customers_out"].sum()
    assert storms["customers_out"].to_dict() == observed.to_dict()
    assert pd.read_parquet(scene.output / "risk" / "totals.parquet")["expected_annual"].isna().all()


def test_a_saved_model_needs_its_fields_and_its_objects(scene, model, tmp_path):
    given = {"areas": AREAS, "to": tmp_path / "risk"}
    with pytest.raises(InputError, match="has no precipitation"):
        risk(model, weather=files.ensemble([20]).isel(member=0)[["gust"]], **given)
    given["weather"] = scene.output / "weather.zarr"
    with pytest.raises(InputError, match="--storms"):
        risk(scene.output / "model", **given)
    pipelines.storms(given["weather"], to=tmp_path / "other", gust=20)
    with pytest.raises(InputError, match="wind at 15"):
        risk(scene.output / "model", storms=tmp_path / "other", **given)
    pipelines.storms(given["weather"], to=tmp_path / "other", end="2021-02")
    with pytest.raises(InputError, match="Extend the catalogue"):
        risk(scene.output / "model", storms=tmp_path / "other", **given)
    assert risk(scene.output / "model", storms=scene.output / "storms", **given).card["storms"] == 3


@pytest.mark.slow
def test_a_cluster_gives_the_same_risk(model, tmp_path, scheduler):
    options = {"weather": archive(tmp_path / "w"), "areas": AREAS}
    here = risk(model, to=tmp_path / "here", workers=1, **options)
    there = risk(model, to=tmp_path / "there", scheduler=scheduler, **options)
    pd.testing.assert_frame_equal(here.table("levels"), there.table("levels"))
