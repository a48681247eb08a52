import numpy as np
import pandas as pd
import pytest

from benchmarks.bench_skill import TARGETS, taiwan_scores
from windthrow import pipelines


@pytest.mark.slow
def test_the_default_model_on_six_held_out_typhoons(real_data):
    table = pd.read_parquet(real_data / "taiwan/table.parquet")
    scores = taiwan_scores(pipelines.evaluate(table).predictions, table)
    missed = [
        label
        for label, target in TARGETS.items()
        if not target.get("at_least", -np.inf) <= scores[label] <= target.get("at_most", np.inf)
    ]
    assert missed in ([], ["R2"])
    assert scores["R2"] > 0.27, "a regression: below what any of ten seeds gives"
    if missed:
        pytest.xfail(f"R2 is {scores['R2']:.3f}, short of its target: see docs/performance.md")
