"""Which cells a product's own flags rule out. Each rule becomes a table over the flag's values."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from windthrow.engine.errors import InputError

MASKS = ("cloud", "unknown_cloud", "glare", "twilight", "poor_quality", "snow")
# Layers that decide whether a cell is usable. `_NO_DATA` is a rule that cannot be lifted.
FLAG_LAYERS = ("flags", "cloud_mask", "quality", "snow", "sensor_flags", "solar_zenith", "looks")
_NO_DATA = "no_data"
_NIGHT_ZENITH_DEGREES = 108
# QF_DNB: substitute calibration, out of range, saturation and temperature, then the bow tie,
# missing view, failed calibration and dead detector. Bit 4, between them, is stray light.
_SENSOR_FAULTS = (0, 1, 2, 3, 8, 9, 10, 11)

Tables = dict[str, NDArray[np.bool_]]


def _rules(collection: int) -> dict[str, dict[str, NDArray[np.bool_]]]:
    code = np.arange(2**16)

    def bits(*places: int) -> NDArray[np.bool_]:
        return code & sum(1 << place for place in places) != 0

    known = code != 2**16 - 1
    first = collection == 1
    return {
        "flags": {
            _NO_DATA: bits(15),
            "cloud": bits(0),
            "unknown_cloud": bits(13),
            "glare": bits(2),
            "twilight": bits(5, 6),
            "poor_quality": bits(3),
        },
        "cloud_mask": {
            "cloud": known & bits(7, 8, 9),
            "unknown_cloud": ~known | ~bits(4, 5),
            "twilight": known & bits(0),
            "poor_quality": known & bits(*() if first else (12, 13)),
            "snow": known & bits(10),
        },
        "quality": {
            _NO_DATA: code == 255,
            "poor_quality": code >= 2 if first else ~np.isin(code, (0, 2, 5)),
            "twilight": (code == 2) & (not first),
            "glare": (code == 5) & (not first),
        },
        "snow": {"snow": code == 1},
        "sensor_flags": {"poor_quality": known & bits(*_SENSOR_FAULTS), "glare": known & bits(4)},
        "solar_zenith": {"twilight": code < _NIGHT_ZENITH_DEGREES},
        "looks": {_NO_DATA: code == 0, "unknown_cloud": ~known},
    }


def mask_tables(layers: Iterable[str], *, collection: int, keep: Collection[str] = ()) -> Tables:
    """For each flag layer among `layers`, whether each of its values rules a cell out.

    `collection` is Black Marble's, whose two collections give the quality flag other meanings.
    """
    if unknown := sorted(set(keep) - set(MASKS)):
        raise InputError(f"No mask is named '{unknown[0]}'. Choose from: {', '.join(MASKS)}.")
    rules, tables = _rules(collection), {}
    for layer in sorted(set(layers) & set(FLAG_LAYERS)):
        applied = [table for name, table in rules[layer].items() if name not in keep]
        if applied:
            tables[layer] = np.logical_or.reduce(applied)
    return tables


def apply_masks(
    radiance: NDArray[np.float32], flags: Mapping[str, NDArray[Any]], tables: Tables
) -> None:
    """Set the cells that the flags rule out to NaN, in place. Arrays are (time, lat, lon)."""
    for layer, table in tables.items():
        _blank(radiance, flags[layer], table)


@njit(cache=True, nogil=True)
def _blank(values, flags, table):  # type: ignore[no-untyped-def]
    for t in range(values.shape[0]):
        for row in range(values.shape[1]):
            line, codes = values[t, row], flags[t, row]
            for n in range(len(line)):
                line[n] = np.float32(np.nan) if table[codes[n]] else line[n]


@njit(cache=True, nogil=True)
def blank_like(values, radiance):  # type: ignore[no-untyped-def]
    """Set a further layer to NaN wherever the masked radiance is, in place."""
    for t in range(values.shape[0]):
        for row in range(values.shape[1]):
            line, light = values[t, row], radiance[t, row]
            for n in range(len(line)):
                line[n] = line[n] if light[n] == light[n] else np.float32(np.nan)
