"""Weather at points: by the hour, and by area."""
