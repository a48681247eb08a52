"""Held-out evaluation: how rows are split, and how predictions are scored."""
