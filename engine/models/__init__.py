"""Outage models: hurdles for counts, and classifiers for the damage of storm objects."""
