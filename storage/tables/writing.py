"""Single tables for users to open."""

import gzip

import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.storage.location import Location, Source
from windthrow.storage.tables.values import FORMULA


def write_table(frame: pd.DataFrame, target: Source) -> None:
    """Replace a .parquet, .csv, .tsv or .csv.gz file whole. The index is not written."""
    file = Location.of(target)
    name = file.name.lower()
    if name.endswith((".parquet", ".pq")):
        frame = frame.copy(deep=False)
        frame.attrs = {key: value for key, value in frame.attrs.items() if key != "decimal"}
        data = frame.to_parquet(index=False)
    elif name.removesuffix(".gz").endswith((".csv", ".tsv")):
        data = encode_csv(frame, "\t" if name.removesuffix(".gz").endswith(".tsv") else ",")
        if name.endswith(".gz"):
            data = gzip.compress(data, compresslevel=6, mtime=0)
    else:
        raise InputError(f"{file} has no known format. End its name in .parquet or .csv.")
    file.write(data)


def encode_csv(frame: pd.DataFrame, separator: str = ",") -> bytes:
    safe = pd.DataFrame({n: _inert(cells) for n, (_, cells) in enumerate(frame.items())})
    header = list(_inert(pd.Series(frame.columns, dtype="str")))
    return safe.to_csv(header=header, index=False, sep=separator, lineterminator="\n").encode()


def _inert(cells: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if cells.dtype.kind in "iufbmM":
        return cells
    text = cells.astype("str")
    runs = text.str.match(FORMULA) & ~text.str.fullmatch(r"[-+]\d+(?:\.\d+)?")
    return text.mask(runs, "'" + text)
