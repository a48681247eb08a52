"""Telling running totals from the sums of single steps, where a file does not say."""

from dataclasses import replace

import numpy as np

from windthrow.engine.errors import InputError
from windthrow.engine.weather import fields
from windthrow.engine.weather.timing import Growth
from windthrow.storage.weather.containers import Copies
from windthrow.storage.weather.series import Cursor, Series

# Two days of a corner settle nearly every file, at the cost of one source chunk.
_GLANCE_FRAMES, _GLANCE_CELLS = 48, 40
_MOST_FRAMES = 240
_ERA5_LAND_DEGREES = 0.1
# Steps of growth that prove a running total, where such totals are usual and where they are not.
_PROOF_IF_USUAL, _PROOF_IF_UNUSUAL = 2, 12


def refuse_running_totals(found: list[Series], copies: Copies) -> None:
    """One file's totals are all of one kind, so only one of them is examined."""
    sums = [each for each in found if each.meaning.statistic == "sum" and not each.meaning.stated]
    if not sums:
        return
    series = min(sums, key=lambda each: "precipitation" not in each.meaning.field)
    placement = series.placement
    rows, columns = placement.rows[:_GLANCE_CELLS], placement.columns[:_GLANCE_CELLS]
    corner = replace(series, placement=replace(placement, rows=rows, columns=columns))
    if _growth(corner, _GLANCE_FRAMES, copies).restarts_often:
        return
    growth = _growth(series, _MOST_FRAMES, copies)
    if growth.restarts_often:
        return
    ecmwf = fields.is_ecmwf_name(series.variable)
    land = ecmwf and placement.grid.dlat == _ERA5_LAND_DEGREES
    usual = land or series.leads_s.any() or (ecmwf and len(rows) * len(columns) > _GLANCE_CELLS)
    proof = _PROOF_IF_USUAL if usual else _PROOF_IF_UNUSUAL
    if growth.is_running(proof) or (land and growth.is_wet and growth.falls < 2):
        raise InputError(fields.running_totals(series.variable))


def _growth(series: Series, frames: int, copies: Copies) -> Growth:
    series = series.take(slice(frames))
    growth = Growth(noise=2 * 2.0 ** int(series.grades.max()))
    for _, some in Cursor(series, copies).frames(0, len(series.times)):
        for frame in some[~np.isnan(some).all(axis=(1, 2))]:
            growth.add(frame)
        if growth.restarts_often:
            break
    return growth
