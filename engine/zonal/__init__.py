"""Rasters summarised over areas: exact weights computed once, then compiled statistics."""

from windthrow.engine.zonal.moments import STATISTICS, Statistics, means, statistics, sums
from windthrow.engine.zonal.weights import Weights, area_weights

__all__ = ["STATISTICS", "Statistics", "Weights", "area_weights", "means", "statistics", "sums"]
