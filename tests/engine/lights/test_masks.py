"""Each mask, bit by bit, against the products' documentation."""

import numpy as np
import pytest

from tests.granules import CLEAR
from windthrow.engine.errors import InputError
from windthrow.engine.lights.masks import MASKS, apply_masks, mask_tables

DMSP = {0: "cloud", 2: "glare", 3: "poor_quality", 5: "twilight", 6: "twilight"}
DMSP |= {13: "unknown_cloud", 15: "always"}
CLOUD_MASK = {0: "twilight", 7: "cloud", 8: "cloud", 9: "cloud", 10: "snow"}
SENSOR = dict.fromkeys((0, 1, 2, 3, 8, 9, 10, 11), "poor_quality") | {4: "glare"}


def masked_by(layer, code, collection=2):
    """The one mask that rules the code out, "always" if none can be lifted, or None."""

    def is_masked(keep):
        radiance = np.ones((1, 1, 1), np.float32)
        flags = {layer: np.full((1, 1, 1), code, np.uint16)}
        apply_masks(radiance, flags, mask_tables([layer], collection=collection, keep=keep))
        return np.isnan(radiance.item())

    if not is_masked(()):
        return None
    return next((name for name in MASKS if not is_masked([name])), "always")


@pytest.mark.parametrize("bit", range(16))
def test_each_bit(bit):
    assert masked_by("flags", 1 << bit) == DMSP.get(bit)
    assert masked_by("sensor_flags", 1 << bit) == SENSOR.get(bit)
    assert masked_by("cloud_mask", CLEAR ^ 1 << bit, 1) == CLOUD_MASK.get(bit)
    second = CLOUD_MASK | {12: "poor_quality", 13: "poor_quality"}
    assert masked_by("cloud_mask", CLEAR ^ 1 << bit, 2) == second.get(bit)


def test_the_quality_flag_means_something_else_in_each_collection():
    first = [masked_by("quality", code, 1) for code in (0, 1, 2, 255)]
    assert first == [None, None, "poor_quality", "always"]
    second = [masked_by("quality", code, 2) for code in (0, 1, 2, 3, 4, 5, 255)]
    poor = "poor_quality"
    assert second == [None, poor, "twilight", poor, poor, "glare", "always"]


@pytest.mark.parametrize(
    ("layer", "code", "mask"),
    [
        ("cloud_mask", 65535, "unknown_cloud"),
        ("cloud_mask", CLEAR & ~0b110000, "unknown_cloud"),
        ("cloud_mask", CLEAR | 0b11000000, "cloud"),
        ("snow", 0, None),
        ("snow", 1, "snow"),
        ("snow", 255, None),
        ("solar_zenith", 107, "twilight"),
        ("solar_zenith", 108, None),
        ("looks", 0, "always"),
        ("looks", 1, None),
        ("looks", 65535, "unknown_cloud"),
    ],
)
def test_codes_and_fills(layer, code, mask):
    assert masked_by(layer, code) == mask


def test_a_misspelt_mask_is_refused():
    with pytest.raises(InputError, match="No mask is named 'clouds'"):
        mask_tables(["flags"], collection=2, keep=["clouds"])
