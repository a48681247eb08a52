"""From the members of a weather forecast to what they mean for each area."""
