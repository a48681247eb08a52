"""A study: one TOML file, and the stages that bring its outputs up to date."""
