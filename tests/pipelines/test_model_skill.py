import numpy as np
import pandas as pd
import pytest

from benchmarks.bench_skill import TARGETS, taiwan_scores
from windthrow import pipelines


@pytest.mark.slow
def test_the_default_model_on_six_held_out_typhoons(real_data):
    table = pd.read_parquet(real_data / "taiwan/table.parquet")
    for label, value in taiwan_scores(pipelines.evaluate(table).predictions, table).items():
        target = TARGETS[label]
        assert target.get("at_least", -np.inf) <= value <= target.get("at_most", np.inf), label
