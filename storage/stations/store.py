"""The published area x hour table. Its settings give each field's units and statistic."""

from windthrow.storage.publishing import Format

STATIONS = Format(name="stations", version=1, owns=("values",), command="stations")
