import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from windthrow.engine.lights.baselines import BASELINE_NIGHTS, Baselines


@given(st.integers(0, 999), st.integers(3, 40))
def test_baselines_match_plain_lists(seed, horizon):
    rng = np.random.default_rng(seed)
    baselines, lists = Baselines(19), [[] for _ in range(19)]
    for step in np.cumsum(rng.choice([1, 1, 1, 9], 30)).tolist():
        baselines.expire(step - horizon)
        level, usual = np.float32(rng.integers(-3, 4, 19)), rng.random(19) < 0.8
        baselines.admit(usual, level, step)
        for area, nights in enumerate(lists):
            nights[:] = [night for night in nights if night[0] >= step - horizon]
            nights[:] = (nights + [(step, level[area])] * int(usual[area]))[-BASELINE_NIGHTS:]
    for nights, found in zip(lists, np.transpose(baselines.summary()), strict=True):
        levels, expected = [level for _, level in nights], [np.nan, np.nan, 0]
        if levels:
            quartile = np.quantile(levels, 0.25, method="lower")
            expected = [np.median(levels), quartile, np.var(levels) * len(levels)]
        np.testing.assert_allclose(found, expected, atol=1e-4)
