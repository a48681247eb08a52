"""Weather summarised over areas, for each time."""
