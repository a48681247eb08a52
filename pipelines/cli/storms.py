"""Commands: storms."""
