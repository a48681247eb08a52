"""Commands: weather."""
