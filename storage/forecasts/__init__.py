"""Forecast runs, and the folders that `forecast` and `risk` write."""

from windthrow.storage.forecasts.results import FORECAST, RISK, Forecast, Risk

__all__ = ["FORECAST", "RISK", "Forecast", "Risk"]
