"""Weather that comes without a grid. See docs/stations.md."""
