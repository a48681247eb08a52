"""A simulated scenario, and the demo that runs it."""
