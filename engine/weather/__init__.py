"""Weather fields: their names and units, their place in space and time, and merging them."""
