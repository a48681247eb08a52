"""Inputs just past each limit, made cheaply. Each function writes the path that it is given."""

import gzip
import sqlite3
import struct
import tarfile
import zipfile

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import rasterio
import xarray as xr
from openpyxl import Workbook

from tests.studies import districts

MIB, GIB = 2**20, 2**30
SNAPSHOT = "20210111T0000Z.json"


def text(content):
    return lambda path: path.write_text(content)


def repeated(head, unit, *, count=None, size=None, tail=""):
    """Gzip with `unit` over `count` times, or to over `size` bytes: one member, many times."""

    def write(path):
        each = MIB // len(unit)
        members = (count or size // len(unit)) // each + 1
        first, body, last = (gzip.compress(part.encode()) for part in (head, unit * each, tail))
        path.write_bytes(first + body * members + last)

    return write


def sparse(size, head=""):
    def write(path):
        with path.open("w") as file:
            file.write(head)
            file.truncate(size)

    return write


def parquet(rows, **cells):
    """One row over and over, which takes a few bytes for each million."""

    def write(path):
        million = pa.table({name: pa.repeat(cell, 10**6) for name, cell in cells.items()})
        with pq.ParquetWriter(path, million.schema) as writer:
            for start in range(0, rows, len(million)):
                writer.write_table(million.slice(0, rows - start))

    return write


def reports(files):
    """A folder of files that each hold 4 million values."""

    def write(path):
        hours = pd.date_range("2000-01-01", periods=10**6, freq="15min", tz="UTC")
        values = {"gust_mph": 9.0, "temp_f": 50.0, "rain (mm)": 0.0, "pressure (hPa)": 1000.0}
        content = pd.DataFrame({"area": "000", "time": hours, **values}).to_parquet()
        path.mkdir()
        for n in range(files):
            (path / f"{n}.parquet").write_bytes(content)

    return write


def workbook(rows, columns):
    """Only its corners hold anything."""

    def write(path):
        book = Workbook()
        book.active.append(["area", "poles"])
        book.active.cell(rows, columns, 1)
        book.save(path)

    return write


def zip_of(files, size, name=SNAPSHOT):
    """A zip whose directory lists one empty file many times, and says that it has `size` bytes."""

    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, "")
            archive.infolist()[0].file_size = size
        content = path.read_bytes()
        start, stop = content.index(b"PK\1\2"), content.index(b"PK\5\6")
        listing = content[start:stop] * files
        end = struct.pack(
            "<4sQ2H2L4Q", b"PK\6\6", 44, 45, 45, 0, 0, files, files, len(listing), start
        )
        locator = struct.pack("<4sLQL", b"PK\6\7", 0, start + len(listing), 1)
        path.write_bytes(content[:start] + listing + end + locator + content[stop:])

    return write


def tar_of(files, size):
    """The files' content is a hole."""

    def write(path):
        member = tarfile.TarInfo(SNAPSHOT)
        member.size = size
        header = member.tobuf()
        with path.open("wb") as file:
            for _ in range(files):
                file.write(header)
                if size:
                    file.seek(size + -size % tarfile.BLOCKSIZE, 1)
            file.write(bytes(1024))

    return write


def geopackage(rows):
    def write(path):
        districts()[["area", "geometry"]][:1].to_file(path, layer="areas", SPATIAL_INDEX="NO")
        with sqlite3.connect(path) as database:
            database.execute(
                "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
                "INSERT INTO areas (area) SELECT i FROM n",
                [rows],
            )
        database.close()

    return write


def weather(start="2021-01-10", step="h", *, times=3, side=8, members=None):
    """Zarr over the districts, with coordinates and no values."""

    def write(path):
        axes = {"member": np.arange(members)} if members else {}
        axes["time"] = pd.date_range(start, periods=times, freq=step)
        axes |= {"lat": np.linspace(55, 48, side), "lon": np.linspace(9.5, 16.5, side)}
        empty = da.zeros([len(axis) for axis in axes.values()], dtype="f4")
        fields = {"gust": (list(axes), empty, {"units": "m/s"})}
        xr.Dataset(fields, axes).to_zarr(path, compute=False, consolidated=False)

    return write


def raster(side):
    """A GeoTIFF of the districts' box, with no block written."""

    def write(path):
        place = {"crs": 4326, "transform": rasterio.Affine(6 / side, 0, 10, 0, -4 / side, 54)}
        blocks = {"tiled": True, "blockxsize": 1024, "blockysize": 1024, "sparse_ok": True}
        shape = {"width": side, "height": side, "count": 1, "dtype": "float32"}
        rasterio.open(path, "w", **shape, **place, **blocks).close()

    return write


def events(count):
    def write(path):
        starts = pd.date_range("2021-01-10", periods=count, freq="min", tz="UTC")
        pd.DataFrame({"event": range(count), "start": starts, "end": starts}).to_csv(path)

    return write


def columns(count, head="area", row="000"):
    names = "".join(f",c{n}" for n in range(count))
    return text(f"{head}{names}\n" + f"{row}{',1' * count}\n" * 3)
