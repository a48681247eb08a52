"""Events, their windows, and the table with one row for each area and event."""
