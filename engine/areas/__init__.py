"""Areas as values: their ids, shapes and generated grids."""

from windthrow.engine.areas.ids import IdMatch, connecticut_note, match_ids

__all__ = ["IdMatch", "connecticut_note", "match_ids"]
