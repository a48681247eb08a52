"""Commands: areas."""
