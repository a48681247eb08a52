"""What the output of `lights` gives to an area x event table: features, or labels."""

import numpy as np
import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.lights.blackouts import AFTERMATH, Nights
from windthrow.engine.lights.darkness import DARK, STATES, UNOBSERVED
from windthrow.pipelines.nights.scene import windows
from windthrow.storage import parquet
from windthrow.storage.lights.nightly_tables import estimate_parts, read_nights
from windthrow.storage.lights.store import NIGHTS
from windthrow.storage.location import Source
from windthrow.storage.publishing import Output


def event_features(source: Source, events: pd.DataFrame) -> pd.DataFrame:
    """Features of each area over the nights in each event's window and the three days after.

    `events` has `event`, `start` and `end`. A feature is NaN where the area was never observed.
    """
    output = _with_estimates(source)
    piece = output.pieces["estimates"]
    parts = estimate_parts(output.folder, piece)
    steps = np.concatenate([held for _, held in parts])
    nights = Nights(*(np.array(piece.meta[end], "M8[s]") for end in ("first", "last")))
    ids = parquet.decode(parts[0][0], ["area"])["area"].to_pandas()
    ids = ids[: len(ids) // len(parts[0][1])]
    tables = []
    for name, start, end in windows(events):
        wanted = set(steps[nights.within(start, end + AFTERMATH)].tolist())
        loss_max, radiance_min, normal = np.full((3, len(ids)), np.nan, np.float32)
        loss_sum, compared, dark, judged = np.zeros((4, len(ids)), np.float32)
        columns = ["radiance", "normal", "loss", "state"]
        for _, night in read_nights(parts, columns, steps=wanted, codes={"state": STATES}):
            radiance, usual, loss, state = night
            loss_max, radiance_min = np.fmax(loss_max, loss), np.fmin(radiance_min, radiance)
            normal = np.where(np.isnan(normal), usual, normal)
            loss_sum += np.nan_to_num(loss)
            compared += ~np.isnan(loss)
            dark += state == DARK
            judged += state != UNOBSERVED
        features = {
            "lights_loss_max": loss_max,
            "lights_loss_mean": loss_sum / np.where(compared, compared, np.nan),
            "lights_dark_share": dark / np.where(judged, judged, np.nan),
            "lights_radiance_min": radiance_min,
            "lights_normal": normal,
        }
        tables.append(pd.DataFrame({"area": ids, "event": name} | features))
    return pd.concat(tables, ignore_index=True)


def event_labels(source: Source) -> pd.DataFrame:
    """`area`, `event` and the `customers_out` that the lights suggest, where they were observed.

    It counts people where the areas have no `customers`.
    """
    impacts = parquet.read(_with_estimates(source), "impacts")
    column = next((name for name in ("customers_out", "people_affected") if name in impacts), None)
    if column is None:
        raise InputError(
            "Labels from night lights need the size of each area. "
            "Give `customers` in [areas] or [attributes], or give a population."
        )
    labels = impacts[["area", "event"]].assign(customers_out=impacts[column])
    return labels.dropna().reset_index(drop=True)


def _with_estimates(source: Source) -> Output:
    output = Output.open(source, NIGHTS)
    if "estimates" not in output.pieces:
        raise InputError(f"{output.folder.root} has values only. Run `windthrow lights` in full.")
    return output
