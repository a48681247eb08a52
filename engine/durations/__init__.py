"""Whether an outage starts, and how long it lasts. See docs/duration.md."""
