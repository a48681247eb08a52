import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import DotProduct, PairwiseKernel
from sklearn.svm import SVC

from tests.training_tables import object_table
from windthrow.engine.models import kernels
from windthrow.engine.models.classifier import PROBABILITIES, Classifier, _smote
from windthrow.engine.models.columns import Columns
from windthrow.engine.models.kernels import GaussianProcess, TwoStageSvc
from windthrow.pipelines.modelling.threads import one_thread

COLUMNS = Columns(
    label="damage_class", classes=True, event="storm_id", numbers=["gust_max", "noise_1"]
)


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    with one_thread():
        yield


def scene(count, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(count, 3))
    return z, np.where(z[:, 0] ** 2 + z[:, 1] > 0.5, 1 + (z[:, 2] > 0), 0)


def test_the_first_svc_stage_is_scikit_learns():
    (z, y), (new, _) = scene(200), scene(50, 1)
    reference = SVC(gamma=1 / 3).fit(z, y > 0).decision_function(new)
    assert TwoStageSvc.fit(z, y).damage(new)[:, 0] == pytest.approx(reference)


def test_the_gaussian_process_has_scikit_learns_posterior_mode():
    (z, y), (new, _) = scene(120), scene(50, 1)
    model = GaussianProcess.fit(z, (y > 0).astype(int))
    found = model.latent.kernel
    kernel = DotProduct(found.offset**0.5) * PairwiseKernel(found.gamma, metric="laplacian")
    reference = GaussianProcessClassifier(kernel, optimizer=None).fit(z, y > 0)
    mode = reference.latent_mean_and_variance(new)[0]
    assert np.corrcoef(model.latent(new)[:, 0], mode)[0, 1] > 0.99


@pytest.mark.parametrize("learner", [TwoStageSvc, GaussianProcess])
def test_the_approximation_is_nearly_as_accurate(learner, monkeypatch):
    (z, y), (new, truth) = scene(600), scene(500, 1)
    exact = learner.fit(z, y).predict_proba(new)
    for name, value in {"EXACT_SVC_ROWS": 0, "EXACT_GP_ROWS": 0, "LANDMARKS": 150}.items():
        monkeypatch.setattr(kernels, name, value)
    rough = learner.fit(z, y).predict_proba(new)
    assert rough.sum(axis=1) == pytest.approx(1)
    assert not np.allclose(rough, exact)
    assert (rough.argmax(1) == truth).mean() > max((exact.argmax(1) == truth).mean() - 0.04, 0.85)


def test_smote_balances_even_tiny_classes():
    y = np.array([0] * 30 + [1] * 3 + [2])
    assert np.bincount(_smote(scene(34)[0], y)[1]).tolist() == [30, 30, 1]


def test_probabilities_follow_real_rates_and_not_the_balanced_ones():
    rows = COLUMNS.rows(object_table(3000), labelled=True)
    found = Classifier.fit("bayes", COLUMNS, rows, {}).predict(rows)
    shares = np.bincount(rows.y.astype(int)) / len(rows)
    assert found[PROBABILITIES].mean().to_numpy() == pytest.approx(shares, abs=0.02)


@pytest.mark.parametrize("name", ["svc", "xgboost"])
def test_an_absent_class_and_absent_weather(name):
    table = object_table(120).query("damage_class != 1")
    model = Classifier.fit(name, COLUMNS, COLUMNS.rows(table, labelled=True), {})
    found = model.predict(COLUMNS.rows(table.head(3).assign(gust_max=[12, 30, np.nan])))
    assert found["predicted_class"].dropna().tolist() == [0, 2]
    assert found["probability_1"].tolist()[:2] == [0, 0]
    assert found[PROBABILITIES].iloc[2].isna().all()
