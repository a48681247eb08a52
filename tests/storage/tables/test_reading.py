import bz2
import gzip
import lzma
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from windthrow.engine.errors import InputError
from windthrow.storage import tables
from windthrow.storage.location import Location
from windthrow.storage.tables import delimited, reading, workbook
from windthrow.storage.tables.headers import Wanted

CLEAN = "area,customers_out,km\n01001,1200,1234.5\n01003,7,0.25\n"
EXPECTED = {"area": ["01001", "01003"], "customers_out": [1200, 7], "km": [1234.5, 0.25]}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        file = tmp_path / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return save


def read(source):
    return tables.read_table(source, text=["area"], required=["area", "customers_out"])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("km", "km,"),
        CLEAN.replace("5\n", "5,\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n") + ",,,\n\n  \n",
        CLEAN.replace("area,customers_out", " AREA ,Customers Out"),
        CLEAN + "Grand Total,1207,\n",
        "Outages by area\n\nExported,2024-01-31\n" + CLEAN.replace("01003", "\n01003"),
        "sep=;\narea;customers_out;km\n01001;1.200;1.234,5\n01003;7;0,25\n",
        "area;customers_out;km\n01001;1\u00a0200;1\u202f234,5\n01003;7;0,25\n",
        'area,customers_out,km\n01001,"1,200","1,234.5"\n01003,7,0.25\n',
        'area, customers_out, km\n"01001", "1,200", "1,234.5"\n"01003", "7", "0.25"\n',
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(saved, content):
    assert read(saved(content)).to_dict("list") == EXPECTED


def test_the_header_is_found_without_any_column_named(saved):
    frame = tables.read_table(saved("Report,,\nExported,2024-01-31,\n,,\n" + CLEAN))
    assert frame.to_dict("list") == EXPECTED
    assert list(frame.index) == [5, 6]


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(saved, suffix, pack):
    packed = pack.compress(CLEAN.encode())
    assert read(saved(packed, f"t.csv.{suffix}")).to_dict("list") == EXPECTED
    with pytest.raises(InputError, match="whole file"):
        read(saved(packed[:-12], f"cut.csv.{suffix}"))


def test_a_zip_must_hold_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    assert read(tmp_path / "t.zip").to_dict("list") == EXPECTED
    with zipfile.ZipFile(tmp_path / "t.zip", "a") as archive:
        archive.writestr("b.csv", CLEAN)
    with pytest.raises(InputError, match="holds 2 CSV files"):
        read(tmp_path / "t.zip")


def test_a_workbook_gives_the_sheet_that_has_the_columns(tmp_path):
    book = Workbook()
    book.active.append(["Notes", "on", "this", "file", "here"])
    sheet = book.create_sheet("data")
    rows = [["Title"], [], [None, "Area", "Customers Out", "At"]]
    for row in [*rows, [None, 1001, 1200, datetime(2024, 1, 2, 3)], [], [None, "01003", "7"]]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    frame = read(tmp_path / "t.xlsx")
    assert frame[["area", "customers_out"]].to_dict("index") == {
        4: {"area": "1001", "customers_out": 1200},
        6: {"area": "01003", "customers_out": 7},
    }
    at = tables.to_times(frame["At"], source="", timezone="UTC")
    assert at[4] == pd.Timestamp("2024-01-02 03:00Z")
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="same columns on the sheets"):
        read(tmp_path / "t.xlsx")


def test_frames_and_parquet_get_text_ids_and_keep_their_types(bucket):
    frame = pd.DataFrame({"Area": [1001.0, np.nan], "Customers Out": np.float32([1, 2])})
    tables.write_table(frame, f"{bucket}/t.parquet")
    for source in (frame, frame.set_index("Area"), f"{bucket}/t.parquet"):
        table = read(source)
        assert table["area"].fillna("none").tolist() == ["1001", "none"]
        assert table["customers_out"].dtype == np.float32
    assert list(frame) == ["Area", "Customers Out"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no table"),
        ("area,n\n1,2\n", "no column 'customers_out'. Its columns are: area, n"),
        (CLEAN + "\n01005,3\n", r"line 5: '01005,3' has 2 cells"),
        ("area,customers_out,area\n1,2,3\n", "two columns named 'area'"),
        ("area,Customers Out,CUSTOMERS_OUT\n1,2,3\n", "has both"),
        (CLEAN + '01005,3,"4\n01007,1,2\n', "line 4: a quotation mark is never closed"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ((CLEAN + "1,2,3\n" * 200 + "é,1,2\n").encode("latin-1"), "not UTF-8"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


def test_limits(saved, monkeypatch):
    monkeypatch.setattr(reading, "MAX_TEXT_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        read(saved(CLEAN + "1,2,3\n" * 50))
    monkeypatch.setattr(delimited, "MAX_ROW_BYTES", 1000)
    with pytest.raises(InputError, match="line over the limit"):
        list(tables.read_batches(saved(CLEAN + "9" * 5000), required=["km"], batch_bytes=64))
    with pytest.raises(InputError, match="20,000"):
        read(saved(",".join(f"c{n}" for n in range(20_001))))


@pytest.mark.parametrize(("name", "pack"), [("t.csv.gz", gzip), ("t.csv.bz2", bz2)])
def test_a_packed_file_is_measured_before_it_is_held(saved, monkeypatch, name, pack):
    content = (CLEAN + "1,2,3\n" * 500).encode()
    file = Location.of(saved(pack.compress(content), name))
    monkeypatch.setattr(delimited, "_UNMEASURED_BYTES", 100)
    layout = delimited.find_layout(file, Wanted())
    blocks = delimited.read_blocks(
        file, layout, layout.header, keep=["km"], block_bytes=64, max_bytes=len(content) - 1
    )
    next(blocks)
    with pytest.raises(InputError, match="limit"):
        next(blocks)
    assert delimited.read_whole(file, len(content)) == content


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_rows_are_counted_below_the_header(saved, monkeypatch, end):
    monkeypatch.setattr(delimited, "_UNMEASURED_BYTES", 0)
    counts = []
    table = tables.read_table(saved(CLEAN.replace("\n", end)), check_rows=counts.append)
    assert counts == [len(table)] == [2]


def test_a_large_workbook_is_refused_unread(saved, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        read(saved(bytes(11), "t.xls"))


cells = st.text('ab ,;"\n', max_size=6).map(lambda text: f"x{text}y")


@given(st.lists(st.tuples(cells, st.integers(0, 9)), min_size=1, max_size=12), st.integers(1, 60))
def test_batches_of_any_size_give_what_was_written(rows, size):
    file = "memory://batches/t.csv"
    tables.write_table(pd.DataFrame(rows, columns=["Name", "N"]), file)
    options = {"text": ["name"], "required": ["n"], "categorical": ["n"], "batch_bytes": size}
    batches = list(tables.read_batches(file, **options))
    found = [
        row
        for b in batches
        for row in zip(b["name"], tables.to_numbers(b["n"], source=""), strict=True)
    ]
    assert found == rows


def test_batches_keep_line_numbers_and_drop_only_the_last_total(saved):
    file = saved("Title\n\narea,n\n" + "a,1\n\n" * 30 + "b,oops\nTotal,30\n")
    batches = list(tables.read_batches(file, required=["area", "n"], batch_bytes=7))
    assert sum(map(len, batches)) == 31
    with pytest.raises(InputError, match="line 64, column 'n': 'oops'"):
        [tables.to_numbers(batch["n"], source=file) for batch in batches]


def test_text_stays_text_in_a_spreadsheet_and_reads_back(bucket):
    names = ["=1+1", "@x", "-a", "+1", "plain"]
    file = f"{bucket}/t.csv"
    tables.write_table(pd.DataFrame({"name": names, "=n": [-1.5] * 5}), file)
    lines = Location.of(file).read().decode().splitlines()
    assert lines == ["name,'=n", "'=1+1,-1.5", "'@x,-1.5", "'-a,-1.5", "+1,-1.5", "plain,-1.5"]
    assert tables.read_table(file, text=["name"])["name"].tolist() == names
    with pytest.raises(InputError, match="no known format"):
        tables.write_table(pd.DataFrame(), f"{bucket}/t.doc")


@pytest.mark.parametrize("rows", ["Total,5\nPart,1\nTotal,7", "Part,1:30\nPart,2:00\nTotal,3:00"])
def test_a_last_row_of_data_is_not_taken_for_totals(saved, rows):
    assert len(tables.read_table(saved(f"extent,n\n{rows}\n"))) == 3


def test_batches_of_a_partitioned_folder_have_its_keys(tmp_path):
    table = pd.DataFrame({"year": [2020] * 5 + [2021] * 4, "count": range(9)})
    table.to_parquet(tmp_path / "t.parquet", partition_cols=["year"])
    batches = list(
        tables.read_batches(tmp_path / "t.parquet", required=["year", "count"], batch_bytes=128)
    )
    assert len(batches) == 4
    assert pd.concat(batches)[["year", "count"]].to_numpy().tolist() == table.to_numpy().tolist()
