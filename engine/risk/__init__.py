"""How often a loss is passed, from a record of storms that may have gaps."""
