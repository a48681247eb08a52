"""Night lights: granules into a store, and the store into tables and a map."""
