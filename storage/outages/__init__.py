"""Outage records as utilities and agencies publish them, and our outage output."""

from windthrow.storage.outages.incidents import read_incidents

__all__ = ["read_incidents"]
