import numpy as np

from windthrow.engine.durations.features import _principal_axes, _text
from windthrow.engine.durations.inputs import STEP_S, Posts


def test_an_encoders_rounding_is_no_feature():
    random = np.random.default_rng(0)
    texts, which = random.normal(size=(2, 96)).astype(np.float16), random.integers(2, size=400)
    area, time = np.zeros(400, np.intp), STEP_S * np.arange(1, 401)
    nudged = random.random((400, 96)) < 0.02
    vectors = np.where(nudged, np.nextafter(texts[which], np.float16(9)), texts[which])
    posts = Posts(area, time, vectors)
    seen = _text(posts, _principal_axes(posts, (0, time[-1]), 8), area, time[:, None])[:, 0, 1:]
    assert len(np.unique(seen, axis=0)) == 2
    assert abs(np.corrcoef(seen[:, 0], which)[0, 1]) > 0.999
