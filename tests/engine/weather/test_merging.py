from itertools import permutations

import numpy as np
import pytest

from windthrow.engine.weather.merging import DERIVED, EXACT, ConflictError, Frames, grade_of

NAN = np.nan


def merged(offers, **options):
    frames = Frames(np.zeros((1, 1, 3), "f4"), np.zeros(1, "u1"), np.zeros(1, "i1"), final=2)
    for values, status, grade in offers:
        arrays = np.array([[values]], "f4"), np.array([status], "u1"), np.array([grade], "i1")
        frames.merge(np.array([0]), *arrays, **options)
    return frames.values[0, 0].tolist(), int(frames.status[0])


@pytest.mark.parametrize(
    ("offers", "expected"),
    [
        ([([9, 9, 3], 1, EXACT), ([1, NAN, NAN], 2, EXACT), ([NAN] * 3, 2, EXACT)], [1, 9, 3]),
        ([([1, NAN, 3], 2, EXACT), ([NAN, 2, 3], 2, EXACT)], [1, 2, 3]),
        ([([1, 2, 3], 2, EXACT), ([1.1, 1.9, 3], 2, grade_of(0.1))], [1, 2, 3]),
        ([([1, 2.125, 3], 2, -3), ([1.125, 2, 3], 2, -3)], [1.125, 2.125, 3]),
        ([([1, 2, 3], 2, 0), ([7, 7, 7], 2, DERIVED)], [1, 2, 3]),
    ],
)
def test_the_order_of_arrival_does_not_matter(offers, expected):
    for order in permutations(offers):
        assert merged(order) == (expected, 2)


def test_final_frames_that_differ_beyond_their_packing_conflict():
    offers = [([1, 2, 3], 2, grade_of(0.01)), ([1, 2.1, NAN], 2, grade_of(0.01))]
    with pytest.raises(ConflictError):
        merged(offers)
    assert merged(offers, replace=True)[0] == pytest.approx([1, 2.1, 3])
