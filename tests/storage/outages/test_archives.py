import shutil
import zipfile

import pytest

from windthrow.engine.errors import InputError
from windthrow.storage.location import Location
from windthrow.storage.outages import archives


@pytest.fixture
def packed(tmp_path):
    (folder := tmp_path / "maps").mkdir()
    for name in "abc":
        (folder / f"{name}.json").write_text("{}")
    return lambda kind: Location.of(shutil.make_archive(tmp_path / "a", kind, folder))


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_the_whole_size_is_checked_before_the_first_file_is_read(packed, monkeypatch, kind):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 5)
    with pytest.raises(InputError, match="the limit"):
        next(archives.members(packed(kind), (".json",)))


def test_a_packed_tar_is_checked_as_it_is_read(packed, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 5)
    with pytest.raises(InputError, match="the limit"):
        list(archives.members(packed("gztar"), (".json",)))


def test_a_zip_of_too_many_files_is_not_listed(packed, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)  # Written as a large zip is.
    archive = packed("zip")
    monkeypatch.setattr(archives, "MAX_MEMBERS", 3)
    assert len(list(archives.members(archive, (".json",)))) == 3
    monkeypatch.setattr(archives, "MAX_MEMBERS", 2)
    monkeypatch.delattr(zipfile, "ZipFile")
    with pytest.raises(InputError, match="2 files"):
        next(archives.members(archive, (".json",)))
