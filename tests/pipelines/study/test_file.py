import pytest

from windthrow.engine.errors import InputError
from windthrow.pipelines.study.file import MAX_BYTES, read_study

WEATHER = '[weather]\nfiles = "era5/*.nc"\n'
AREAS = '[areas]\nfile = "a.gpkg"\n'


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "winter.toml").write_text(text, encoding=encoding)
    return read_study(tmp_path / "winter.toml")


def test_paths_start_at_the_file_and_dates_need_no_quotes(tmp_path):
    study = read(tmp_path, f"start = 2020\nend = 2021-03-01\n{WEATHER}", "utf-8-sig")
    assert study.output == f"{tmp_path}/winter-results"
    assert study.weather.files == (f"{tmp_path}/era5/*.nc",)
    assert str(study.period.start) == "2020-01-01T00:00:00"
    assert str(study.period.end) == "2021-03-01T23:59:59"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[wether]\nfiles = "a"', "'wether' is not a setting. Did you mean 'weather'?"),
        ('[weather]\nFile = "a"', "'File' is not a setting in [weather]. Did you mean 'files'?"),
        (WEATHER + "start = 2020", "Move it to the top of the file"),
        ("near_km = 3\n" + WEATHER, "Move it under [table]"),
        ('weather = "a.nc"', "[weather] is a section"),
        (AREAS + "[outages]", "`files` in [outages] is missing"),
        (AREAS + WEATHER + "[table]\nnear_km = -1", "`near_km` in [table] is -1"),
        (AREAS + WEATHER + '[events]\nfile = "e"\ngust_ms = 9', "`gust_ms` has no effect with"),
        (AREAS + WEATHER + "[model]", "[model] needs outages"),
        (WEATHER + "[zonal]", "[zonal] needs the section [areas]"),
        ('start = "1/2/2020"\n' + WEATHER, "'1/2/2020', is not a time"),
        (AREAS, "names no input"),
        ('[weather]\nfiles = "C:\\data"', "not valid TOML"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * (MAX_BYTES + 1), "at most 4 MiB"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named_with_its_remedy(tmp_path, text, message):
    with pytest.raises(InputError, match=r"winter\.toml") as error:
        read(tmp_path, text)
    assert message in str(error.value)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(tmp_path, WEATHER, "utf-16")
