"""Training tables: writing ours with the role of each column, and reading anyone's in parts."""

from windthrow.storage.training_table.marking import TABLE, Role, encode_table

__all__ = ["TABLE", "Role", "encode_table"]
