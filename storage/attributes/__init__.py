"""What is known about each area, whatever the weather. See docs/areas.md."""
