"""Commands: zonal."""
