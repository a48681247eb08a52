from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from tests.training_tables import outage_table
from windthrow.engine.models import hurdle, rows
from windthrow.engine.models.columns import Columns, hazards
from windthrow.engine.models.glm import Regression
from windthrow.engine.models.hurdle import Fitter, calibration
from windthrow.engine.models.names import PAPERS
from windthrow.engine.models.outlook import Outlook, total_quantiles
from windthrow.engine.models.rows import Profile, Rows
from windthrow.engine.models.shapley import sampled_shap
from windthrow.engine.models.spread import LEVELS, Spread
from windthrow.engine.models.training import in_memory
from windthrow.pipelines.modelling.threads import one_thread

COLUMNS = Columns(
    label="customers_out",
    event="event",
    exposure="customers",
    numbers=["customers", "canopy", "gust_max", "precip_sum"],
    rising=["gust_max", "precip_sum"],
)


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    with one_thread():
        yield


def fitter(table):
    return Fitter(in_memory(COLUMNS, COLUMNS.rows(table, labelled=True)))


def predicted(model, table):
    return model.predict(COLUMNS.rows(table))


@pytest.fixture(scope="module")
def default():
    return fitter(outage_table(300, 12)).fit("default")


@pytest.mark.parametrize("feature", COLUMNS.rising)
def test_more_wind_or_rain_never_predicts_less(default, feature):
    table = outage_table(40, 1, seed=1)
    steps = [predicted(default, table.assign(**{feature: v})) for v in np.linspace(0, 90, 46)]
    values = np.stack([step.drop(columns="outside_range").to_numpy() for step in steps])
    assert (np.diff(values, axis=0) >= -1e-9).all()
    assert (values[..., 1:] <= table["customers"].to_numpy()[:, None] * (1 + 1e-9)).all()


def test_a_stronger_storm_than_any_seen_predicts_more_and_is_flagged(default):
    table = outage_table(300, 12).head(30)
    strongest, beyond = (predicted(default, table.assign(gust_max=v)) for v in (40, 50))
    assert beyond["expected"].sum() > 1.05 * strongest["expected"].sum()
    assert beyond["outside_range"].all()
    assert not predicted(default, table)["outside_range"].any()


def test_labels_above_the_exposure_lift_the_cap():
    table = outage_table().eval("customers_out = 4 * customers_out")
    model = fitter(table).fit("logistic+negbin")
    assert (predicted(model, table)["p90"] > table["customers"]).any()


def test_held_out_probabilities_and_intervals_hold(default):
    table = outage_table(300, 30, seed=2)
    found, outcome = predicted(default, table), table["customers_out"]
    for _, group in found.groupby((found["probability"] * 4).astype(int)):
        assert (outcome[group.index] > 0).mean() == pytest.approx(
            group["probability"].mean(), abs=0.06
        )
    assert (outcome > found["p90"])[found["p90"] > 0].mean() == pytest.approx(0.1, abs=0.025)
    assert found["expected"].sum() == pytest.approx(outcome.sum(), rel=0.1)


def test_calibration_corrects_overconfidence_as_far_as_the_events_allow():
    rng = np.random.default_rng(0)
    margin, ones = rng.normal(0, 2, 20_000), np.ones(20_000)
    y = rng.random(20_000) < expit(margin)

    def slope(events):
        sample = Rows(ones[:, None], y, ones, np.arange(20_000) % events, ones)
        return calibration(sample, expit(2 * margin))[1]

    assert slope(500) == pytest.approx(0.5, abs=0.03)
    assert slope(2) > 0.9


def test_missing_inputs_are_not_calm_or_zero(default):
    table = outage_table(300, 12).head(4).astype({"customers": float})
    table.loc[0, ["gust_max", "precip_sum"]] = np.nan
    table.loc[1, "canopy"] = np.nan
    table.loc[2:, "customers"] = [np.nan, 0]
    found = predicted(default, table)
    assert found.iloc[0, :5].isna().all()
    assert found.loc[1, "outside_range"]
    assert found.loc[1, "expected"] > 0
    assert found.loc[2, "probability"] > 0
    assert found.iloc[2, 1:5].isna().all()
    assert (found.iloc[3, :5] == 0).all()
    draws = default.outlook(COLUMNS.rows(table)).draws(table["event"], 9, np.random.default_rng(0))
    assert np.isnan(draws).all(axis=0).tolist() == [True, False, True, False]


def test_draws_agree_with_the_quantiles_and_the_expectation(default):
    table = outage_table(20, 2, seed=3)
    outlook = default.outlook(COLUMNS.rows(table))
    draws = outlook.draws(table["event"], 20_000, np.random.default_rng(0))
    assert (draws > 0).mean(axis=0) == pytest.approx(outlook.probability, abs=0.015)
    assert draws.mean(axis=0).sum() == pytest.approx(outlook.expected.sum(), rel=0.02)
    limit = outlook.quantile(0.9)
    assert (draws > limit)[:, limit > 0].mean() == pytest.approx(0.1, abs=0.01)
    assert abs(np.corrcoef(draws[:, :20].sum(1), draws[:, 20:].sum(1))[0, 1]) < 0.03


@pytest.mark.parametrize("shared", [0.03, 0.4])
def test_the_shared_error_is_recovered_and_totals_cover(shared):
    rng = np.random.default_rng(0)
    events, ones = np.repeat(np.arange(200), 60), np.ones(12_000)
    probability = rng.uniform(0.05, 0.9, len(events))
    rates = np.outer([0, 1], 2 * (np.arange(LEVELS) + 0.5) / LEVELS)
    truth = Outlook(
        probability=probability,
        size=ones / 4,
        expected=probability / 4,
        exposure=ones,
        outside_range=ones < 0,
        spread=Spread(np.array([0.0, 1]), rates, shared),
    )
    y = truth.draws(events, 1, rng)[0]
    spread = Spread.fit(Rows(ones[:, None], y, ones, events, ones), probability, ones / 4, 1.0)
    assert spread.shared == pytest.approx(shared, abs=0.02 + shared / 10)
    bands = total_quantiles(replace(truth, spread=spread).total_draws(events, 200))
    total = np.bincount(events, y)
    assert ((total >= bands["p10"]) & (total <= bands["p90"])).mean() == pytest.approx(
        0.8, abs=0.08
    )


@pytest.mark.parametrize(("events", "shared"), [(4, 0.0), (40, 0.5)])
def test_the_glm_recovers_known_ratios_and_its_intervals_cover_them(events, shared):
    columns = Columns(label="y", event="event", numbers=["a", "b"])
    slopes = {"occurrence": np.array([0.8, -0.4]), "severity": np.array([0.3, 0.0])}
    rng, count = np.random.default_rng(0), 800
    event, covered, errors = np.arange(count) % events, [], []
    for _ in range(50):
        # One feature is the storm's own, where an error that its rows share matters most.
        x = np.c_[rng.normal(size=count), rng.normal(size=events)[event] + rng.normal(size=count)]
        x = (x - x.mean(0)) / x.std(0)
        exposure = rng.uniform(500, 3000, count)
        mean = exposure * np.exp(x @ slopes["severity"] - 2 + rng.normal(0, shared, events)[event])
        y = rng.negative_binomial(2, 2 / (2 + mean)) * (
            rng.random(count) < expit(x @ slopes["occurrence"])
        )
        data = in_memory(columns, Rows(x, y, exposure, event, np.ones(count)))
        for task, truth in slopes.items():
            table = Regression.fit(data, task).ratios(columns.features)
            covered += list((table["low"] < np.exp(truth)) & (np.exp(truth) < table["high"]))
            errors.append(np.log(table["ratio"]) - truth)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.04)
    assert abs(np.reshape(errors, (50, 4)).mean(axis=0)).max() < 0.035


def test_the_glm_survives_separation_and_constant_features():
    table = outage_table(40, 3).assign(precip_sum=1.0)
    ratios = Regression.fit(fitter(table).data, "severity").ratios(COLUMNS.features)
    assert ratios["ratio"].isna().tolist() == [False, False, False, True]
    table["customers_out"] = 50.0 * (table["gust_max"] > 20)
    found = predicted(fitter(table).fit("logistic+negbin"), table)
    assert roc_auc_score(table["customers_out"] > 0, found["probability"]) > 0.99


def test_a_stage_of_several_pairings_is_fitted_once(monkeypatch):
    fits = []

    def counted(data, task):
        fits.append(task)
        return hurdle.Constant(0.5)

    for learner in ("logistic", "forest", "xgboost", "cnn"):
        monkeypatch.setitem(hurdle._LEARNERS, learner, counted)
    shared = fitter(outage_table(20, 2))
    for name in PAPERS["night-lights"]:
        shared.fit(name)
    assert sorted(fits) == ["direct"] * 3 + ["occurrence"] * 4 + ["severity"] * 3


def test_gating_cuts_at_a_half():
    table = outage_table(40, 3)
    shared = fitter(table)
    gated, plain = (predicted(shared.fit(f"logistic+negbin{end}"), table) for end in ("-gated", ""))
    size = plain["expected"] / plain["probability"]
    assert gated["expected"].to_numpy() == pytest.approx(size * (plain["probability"] >= 0.5))


def test_shap_values_add_up_to_the_prediction(default):
    some = COLUMNS.rows(outage_table(50, 1))
    probability = default.occurrence.predict(some)
    rest = np.log(probability / (1 - probability)) - default.occurrence.contributions(some).sum(1)
    assert np.ptp(rest) < 1e-4

    class Linear:
        def predict(self, given):
            return given.x @ [0, 3, 1, 0]

    exact = (some.x - some.x.mean(axis=0)) * [0, 3, 1, 0]
    assert abs(sampled_shap(Linear(), some) - exact).mean() < 0.35 * abs(exact).mean()


def test_a_sample_keeps_rare_outages_and_its_weights_restore_the_table(monkeypatch):
    monkeypatch.setattr(rows, "SAMPLE_ROWS", 2000)
    table = outage_table(500, 40)
    table.loc[table["gust_max"] < 30, "customers_out"] = 0
    whole = COLUMNS.rows(table, labelled=True)
    sample = rows.sample(whole, Profile.of(whole[:7]) + Profile.of(whole[7:]))
    assert len(sample) == pytest.approx(2000, rel=0.1)
    assert (sample.y > 0).sum() == (whole.y > 0).sum()
    assert sample.weight.sum() == pytest.approx(len(whole), rel=0.1)


def test_hazards_are_known_by_name():
    rising = ["MaxGust", "wind_speed_10m", "hours_over_20", "rainfall_mm", "tp_mm", "precip_sum"]
    others = ["wind_direction_mean", "gust_std", "window_hours", "terrain", "u10", "gust_coverage"]
    assert hazards(others + rising) == rising
