"""Every stored format is on the page of formats, and refuses a newer or a damaged output."""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

from windthrow.engine.errors import DamagedError, InputError
from windthrow.storage import predictions
from windthrow.storage.publishing import Format, Output, Publisher

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def formats():
    found = set()
    for file in (*ROOT.glob("storage/**/*.py"), *ROOT.glob("pipelines/**/*.py")):
        if re.search(r"(\bFormat|_format)\(", file.read_text(encoding="utf-8")):
            module = import_module(
                ".".join(["windthrow", *file.relative_to(ROOT).with_suffix("").parts])
            )
            found |= {value for value in vars(module).values() if isinstance(value, Format)}
    assert len(found) > 15
    return found


def publish(folder, form):
    with Publisher(folder, form) as publisher:
        if not publisher.reuse("piece", "key"):
            publisher.record(publisher.folder.piece("piece", "key", {"file": b"content"}))
        publisher.finish()


def read(folder, form):
    return [file.read() for file in Output.open(folder, form).files()]


def test_the_page_gives_each_format_its_version(formats):
    page = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"^\| `([\w-]+)` \| (\d+) \|", page, re.MULTILINE))
    assert {(form.name, str(form.version)) for form in formats} | {("predictions", "1")} == listed
    assert len({form.name for form in formats}) == len(formats)


def test_a_newer_or_damaged_output_is_refused_by_name(formats, tmp_path):
    for form in formats:
        newer, folder = tmp_path / f"newer-{form.name}", tmp_path / form.name
        publish(newer, replace(form, version=form.version + 1))
        for use in (read, publish):
            message = f"{newer} is in {form.name} format {form.version + 1}"
            with pytest.raises(InputError, match=re.escape(message)):
                use(newer, form)
        publish(folder, form)
        (folder / "file").write_bytes(b"CONTENT")
        with pytest.raises(DamagedError, match=re.escape(f"{folder / 'file'} is on record but")):
            read(folder, form)
        publish(folder, form)
        assert read(folder, form) == [b"content"]
        [snapshot] = folder.glob("_windthrow/*/records/*")
        snapshot.write_text(snapshot.read_text()[:-9])
        with pytest.raises(DamagedError, match=re.escape(f"{snapshot.parent} are damaged")):
            read(folder, form)


def test_newer_or_damaged_predictions_are_refused_by_name(tmp_path, monkeypatch):
    file = predictions.PredictionFile(path := tmp_path / "predictions.parquet")
    with monkeypatch.context() as later:
        later.setitem(predictions._STAMP, "version", 2)
        file.write([pd.DataFrame({"expected": [1.0]})], "key")
    with pytest.raises(InputError, match=r"predictions\.parquet is in predictions format 2"):
        file.read()
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(DamagedError, match=r"predictions\.parquet is damaged"):
        file.read()
