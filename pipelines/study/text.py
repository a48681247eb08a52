"""Plans and statuses as plain text."""

import pandas as pd

_UNITS = ("B", "kB", "MB", "GB", "TB", "PB")
_HEADINGS = {"task_memory_bytes": "memory a task", "stored_bytes": "size"}


def size(count: float) -> str:
    power = min((len(str(int(count))) - 1) // 3, len(_UNITS) - 1)
    return f"{count / 1000**power:.{1 if power else 0}f} {_UNITS[power]}"


def as_text(table: pd.DataFrame) -> str:
    """Aligned columns, with a dash for what is not known."""
    columns = []
    for name, values in table.items():
        numeric = pd.api.types.is_numeric_dtype(values)
        show = size if name.endswith("_bytes") else "{:,}".format if numeric else str
        cells = [_HEADINGS.get(name, name.removesuffix("_bytes"))]
        cells += ["-" if pd.isna(value) else show(value) for value in values]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
