"""Commands: lights."""
