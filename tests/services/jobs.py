"""Studies in buckets, and the parts of their manifests."""

from importlib.metadata import version

import numpy as np
import pandas as pd
import xarray as xr

from windthrow.pipelines.simulation import demonstration
from windthrow.pipelines.simulation.demo_files import input_files
from windthrow.storage.location import Location

IMAGE = f"windthrow:{version('windthrow')}"


def gusts(block):
    """Five days that fill one block of a store, with one gale."""
    times = pd.date_range("1940-01-01", periods=120, freq="h") + pd.Timedelta(days=5 * block)
    values = np.full((120, 6, 8), 5, "f4")
    values[10:20, 2:4, 2:5] = 20 + block
    axes = {"time": times, "lat": 60.0 - np.arange(6), "lon": np.arange(8.0)}
    return xr.Dataset({"gust": (tuple(axes), values, {"units": "m/s"})}, axes)


def small_study(folder, blocks=1, engine="scipy"):
    place = Location.of(folder)
    for block in range(blocks):
        (place / f"weather/{block}.nc").write(gusts(block).to_netcdf(engine=engine))
    (place / "study.toml").write(
        b'output = "results"\nskip = "report"\n[weather]\nfiles = "weather/*.nc"\n'
    )
    return f"{folder}/study.toml"


def demo_study(folder, *, lights=True):
    """The demo's files, not yet run."""
    place, text = Location.of(folder), demonstration.STUDY
    files = [file for file in input_files() if lights or not file[0].startswith("lights/")]
    place.each(lambda file: (place / f"inputs/{file[0]}").write(file[1], sync=False), files)
    (place / "study.toml").write((text if lights else text.partition("[lights]")[0]).encode())
    return f"{folder}/study.toml"


def pod_specs(manifest):
    spec = manifest["spec"]
    if manifest["kind"] == "CronJob":
        return {"start": spec["jobTemplate"]["spec"]["template"]["spec"]}
    cluster = spec["cluster"]["spec"]
    return {"runner": spec["job"]["spec"]} | {role: cluster[role]["spec"] for role in cluster}


def variables(pod):
    return {variable["name"]: variable.get("value") for variable in pod["containers"][0]["env"]}
