import numpy as np
import pytest
from pydantic import ValidationError

from tests.weather_files import assert_holds, era5, hours, stored, write_new_cds
from windthrow.engine.errors import InputError
from windthrow.engine.weather.placement import place
from windthrow.pipelines.study.section import Context
from windthrow.pipelines.weather import planning
from windthrow.pipelines.weather.section import WeatherSection
from windthrow.storage.location import Location

TIMES = hours("2020-01-01", 720)


@pytest.fixture
def context(tmp_path):
    for n in range(0, 720, 120):
        write_new_cds(tmp_path / f"{n:03d}.nc", era5(TIMES[n : n + 120]))
    return Context(output=Location.of(tmp_path / "out"))


def test_a_plan_follows_the_store(tmp_path, context, monkeypatch):
    section = WeatherSection(files=f"{tmp_path}/*.nc")
    [plan] = section.plan(context)
    assert (plan.tasks, plan.done, plan.fetch_bytes, plan.layout.grid.shape) == (6, 0, 0, (4, 6))
    assert not context.output.exists()
    monkeypatch.setattr(planning, "_SAMPLE_FILES", 2)
    assert section.plan(context) == [plan]
    WeatherSection(files=f"{tmp_path}/000.nc").run(context)
    assert [(plan.tasks, plan.done) for plan in section.plan(context)] == [(6, 1)]
    section.run(context)
    assert [(plan.done, plan.store_bytes) for plan in section.plan(context)] == [(6, 0)]


def test_every_setting_reaches_the_store(tmp_path, context):
    file, store = tmp_path / "000.nc", context.output / "weather.zarr"
    settings = {"files": str(file), "bbox": (0, 49, 1, 50), "fields": "gust"}
    context = Context(output=context.output, start="2020-01-02", end="2020-01-02")
    WeatherSection(**settings).run(context)
    assert (list(stored(store)), stored(store)["lon"].min()) == (["gust"], 0)
    write_new_cds(file, era5(TIMES[:120], shift=1))
    WeatherSection(**settings, replace=True).run(context)
    assert_holds(stored(store), TIMES[24:48], ["gust"], shift=1)


@pytest.mark.parametrize("settings", [{}, {"files": "a.nc", "source": "cds"}])
def test_there_is_one_origin(settings):
    with pytest.raises(ValidationError, match="either files, or source"):
        WeatherSection(**settings)


def test_a_grid_past_the_limit_is_refused_unless_a_box_cuts_it_down():
    lats, lons = np.linspace(-60, 60, 6001), np.linspace(0, 120, 6001)
    with pytest.raises(InputError, match="6,001 x 6,001 cells, and the limit"):
        place(lats, lons)
    assert place(lats, lons, (0, 0, 1, 1)).grid.shape == (51, 51)
