"""`demo`: a simulated study, run as any other."""

from windthrow.engine.errors import InputError
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Scheduler
from windthrow.pipelines.simulation.demo_files import input_files
from windthrow.pipelines.study.results import Results
from windthrow.pipelines.study.running import run
from windthrow.storage.location import Location, Source

_HEADER = "# Written by `windthrow demo`. Its inputs are SIMULATED, so its scores show no skill."
STUDY = f"""{_HEADER}
# Copy this file, point it at your own data, delete the sections that you have no data for, and
# run `windthrow run study.toml`. Relative paths start at this file.
title = "SIMULATED storms on an imaginary island"
output = "results"

[areas]
file = "inputs/districts.geojson"  # Its numbers, such as `customers`, become features.
id = "area"

[weather]
files = "inputs/weather/*.nc"  # NetCDF, GRIB or Zarr.

[storms]
gust = 15  # m/s
pressure = 1000  # hPa

[events]
file = "inputs/events.csv"  # Or find windy spells with: source = "weather"

[outages]
files = "inputs/outages.csv"  # Event totals here. Snapshots and incidents are read too.

[lights]
files = "inputs/lights/*.tif"

[model]  # Only with [lights]: they are seen after a storm, so a model that forecasts does without.
ignore = [
  "lights_loss_max", "lights_loss_mean", "lights_dark_share",
  "lights_radiance_min", "lights_normal",
]

[forecast]  # Try: windthrow forecast study.toml inputs/weather/Simulated-8.nc
levels = {{ "extra crews" = 20_000, "mutual aid" = 100_000 }}  # Customers out.
"""


def demo(
    to: Source = "windthrow-demo", *, workers: int | None = None, scheduler: Scheduler = None
) -> Results:
    """Write simulated inputs and `study.toml` into a new folder, and run the study.

    In the folder of an earlier demo, files that are there stay as they are.
    """
    folder = Location.of(to)
    study = folder / "study.toml"
    if not folder.names():
        study.write(STUDY.encode())
    elif not (study.exists() and study.read().startswith(_HEADER.encode())):
        raise InputError(f"{folder} holds files of its own. Give the demo a new or empty folder.")
    inputs = folder / "inputs"
    present = inputs.sizes()
    for path, content in input_files():
        if path not in present:
            (inputs / path).write(content, scratch=folder)
    results = run(study, workers=workers, scheduler=scheduler)
    summary.remark("demo", "The data is SIMULATED, so the scores say nothing of real storms.")
    summary.remark("demo", f"Open {results.folder / 'report.html'}, and copy {study} to start.")
    return results
