"""Sort the files given to `ingest lights` into one product, one grid and the frames they fill."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from windthrow.engine.errors import InputError
from windthrow.engine.lights import mosaic
from windthrow.engine.lights.passes import night_of
from windthrow.engine.times import Period, TimeAxis, following
from windthrow.pipelines.runtime.compute import Compute
from windthrow.storage.cube import Cube, Layout
from windthrow.storage.lights import names
from windthrow.storage.lights.geotiffs import File, is_gap_filled
from windthrow.storage.lights.granules import Granule
from windthrow.storage.lights.names import DMSP_ANNUAL, DMSP_NIGHTLY, Name
from windthrow.storage.lights.store import annual_layer

# Ten Black Marble tiles fit. A task holds a frame of every layer.
MAX_CELLS = 60_000_000
# Short blocks keep every worker busy on a record of a few weeks.
_MAX_BLOCK_STEPS = 24
_AXES = {
    "D": TimeAxis(step=86400),
    "M": TimeAxis(step=1, unit="M"),
    "Y": TimeAxis(step=1, unit="Y"),
}
_BESIDE_NIGHTS = {"avg_lights_x_pct": "light", "stable_lights": "stable", "pct_lights": "percent"}
_ANNUAL_RADIANCE = ("avg_lights_x_pct", "avg_vis", "stable_lights")
_NIGHTS_WITH_SOME_CLOUD = 5
_FROM_A1 = ("pass_hour", "sensor_zenith", "thermal")


@dataclass(frozen=True, kw_only=True)
class Sources:
    """`frames` maps a place on the time axis to its files. `counts` says what became of others.

    `covered` is the share of the store's grid that any of the files reaches.
    """

    layout: Layout
    attrs: dict[str, Any]
    frames: dict[int, list[Granule]]
    counts: Counter[str]
    covered: float

    @property
    def granules(self) -> list[Granule]:
        return [granule for frame in self.frames.values() for granule in frame]


def survey(
    files: Sequence[File],
    stored: Cube | None,
    compute: Compute,
    *,
    bbox: mosaic.Box | None,
    period: Period,
    band: str | None,
    date_order: str | None,
) -> Sources:
    counts: Counter[str] = Counter()
    named = [(file, names.parse(file.name, date_order)) for file in sorted(files, key=str)]
    attrs = _product([name for _, name in named], stored)
    wanted = [(file, name) for file, name in named if name.layer != "" and _within(name, period)]
    counts["files outside the period, or of unused layers"] = len(named) - len(wanted)
    main = [pair for pair in wanted if pair[1].product == attrs["product"]]
    others = [pair for pair in wanted if pair[1].product != attrs["product"]]
    inspect, label = Granule.inspect, "reading headers"
    granules = list(compute.map(inspect, main, label=label, shared=[band]))
    layout = stored.layout if stored else _layout(granules, bbox)
    granules += compute.map(inspect, others, label=label)
    granules = [_for_product(granule, attrs["product"]) for granule in granules]
    if band is None:
        _refuse_filled_gaps(granules)
    frames: dict[int, list[Granule]] = {}
    grid = layout.grid
    placed = {other: mosaic.place(other, grid) for other in {g.grid for g in granules}}
    for granule in granules:
        if not granule.layers:
            counts["files outside the period, or of unused layers"] += 1
        elif (placement := placed[granule.grid]) is None:
            counts["files outside the store's grid"] += 1
        else:
            counts["files on a shifted grid, averaged by area"] += placement.shares is not None
            counts["files cropped to the store's grid"] += mosaic.reaches_beyond(granule.grid, grid)
            time = granule.name.time
            if granule.name.product == DMSP_NIGHTLY:
                time = night_of(time, (grid.lons.mean() + 180) % 360 - 180)
            frames.setdefault(int(layout.axis.floor(time)), []).append(granule)
    if not frames:
        raise InputError(
            f"None of the {len(files)} files lies in the period and on the store's grid ({grid}). "
            "Check the period and the box, or ingest into a new store."
        )
    if stored and bbox and mosaic.reaches_beyond(mosaic.common_grid([grid], bbox), grid):
        raise InputError(f"{stored} covers less than the box: {grid}. Ingest into a new store.")
    covered = mosaic.covered_share([p.target for p in placed.values() if p is not None], grid)
    return Sources(layout=layout, attrs=attrs, frames=frames, counts=counts, covered=covered)


def _within(name: Name, period: Period) -> bool:
    """A composite counts if any of its month or year does."""
    first = name.time.astype(f"M8[{name.step}]")
    too_early = period.start is not None and following(first) <= period.start
    return not (too_early or (period.end is not None and first > period.end))


def _product(found: Sequence[Name], stored: Cube | None) -> dict[str, Any]:
    """Annual composites go along with DMSP's nights, and A1's pass times with A2."""
    kinds = {(name.product, name.units): name.collection for name in found}
    if stored:
        kinds[stored.attrs["product"], stored.attrs["units"]] = stored.attrs["collection"]
    products = {product for product, _ in kinds}
    companions = {product.replace("46A2", "46A1") for product in products if "46A2" in product}
    companions |= {DMSP_ANNUAL} if DMSP_NIGHTLY in products else set()
    companions -= {stored.attrs["product"]} if stored else set()
    main = sorted(kind for kind in kinds if kind[0] not in companions)
    if len(main) > 1:
        listed = " and ".join(f"{product} ({units})" for product, units in main)
        raise InputError(
            f"A store holds one product, and this one would mix {listed}. Give each its own store."
        )
    return {"product": main[0][0], "units": main[0][1], "collection": kinds[main[0]]}


def _layout(granules: Sequence[Granule], bbox: mosaic.Box | None) -> Layout:
    if not granules:
        raise InputError("No file with night lights lies in the period. Check the start and end.")
    grid = mosaic.common_grid([granule.grid for granule in granules], bbox)
    if grid.rows * grid.columns > MAX_CELLS:
        raise InputError(
            f"The store would have {grid}, over the limit of {MAX_CELLS:,} cells. "
            "Crop it with --bbox W S E N."
        )
    axis = _AXES[granules[0].name.step]
    steps = min(Layout.choose(grid, axis).block_steps, _MAX_BLOCK_STEPS)
    return Layout.choose(grid, axis, block_steps=steps)


def _for_product(granule: Granule, product: str) -> Granule:
    """The granule with the layers that it gives to a store of this product."""
    name, layers = granule.name, granule.layers
    if name.product == DMSP_ANNUAL:
        ((kind, band),) = layers.items()
        layers = {}
        if product == DMSP_NIGHTLY and kind in _BESIDE_NIGHTS:
            layers = {annual_layer(_BESIDE_NIGHTS[kind], name.satellite): band}
        elif product == DMSP_ANNUAL and kind != "pct_lights":
            layers = {"looks" if kind == "cf_cvg" else "radiance": band}
            rank = _ANNUAL_RADIANCE.index(kind) if kind in _ANNUAL_RADIANCE else 0
            name = replace(name, version=f"{name.satellite}{rank}")
    elif name.product != product:
        layers = {layer: band for layer, band in layers.items() if layer in _FROM_A1}
    return replace(granule, name=name, layers=layers)


def _refuse_filled_gaps(granules: Sequence[Granule]) -> None:
    """A gap-filled clip is safe only if its flags come along, or clouds were cut out of it."""
    bare = [
        granule
        for granule in granules
        if is_gap_filled(granule.layers.get("radiance", ""))
        and not {"quality", "cloud_mask"} & set(granule.layers)
    ]
    shares = []
    for granule in bare:
        whole = mosaic.place(granule.grid, granule.grid)
        assert whole is not None
        shares.append(np.isfinite(granule.read(whole)["radiance"]).mean())
        if min(shares) < 0.99 * max(shares):
            return
    if shares and (min(shares) == 1 or len(shares) >= _NIGHTS_WITH_SOME_CLOUD):
        raise InputError(
            f"{bare[0].file} holds only the gap-filled band, with no cloud cut out, so a dark city "
            "could look lit. Export DNB_BRDF-Corrected_NTL, or insist with "
            f"--band {bare[0].layers['radiance']}."
        )
