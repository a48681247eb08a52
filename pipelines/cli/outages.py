"""Commands: outages."""
