"""Outage records as series by area: allocation, feed quality, events and their measures."""

from windthrow.engine.outages.series import Series, Spans, Timeline, customers_out_at

__all__ = ["Series", "Spans", "Timeline", "customers_out_at"]
