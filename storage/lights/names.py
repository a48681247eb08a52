"""What a night-light file is, as far as its name tells."""

import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from windthrow.engine.errors import InputError
from windthrow.engine.times import LAST_YEAR
from windthrow.storage.lights.dates import Step, date_in
from windthrow.storage.lights.store import DMSP_UNITS, VIIRS_UNITS

SUFFIXES = (".tif", ".tiff", ".h5", ".he5", ".hdf5")
DMSP_NIGHTLY, DMSP_ANNUAL = "DMSP-OLS nightly", "DMSP-OLS annual"
_FIRST_YEAR = 1992

_BLACK_MARBLE = re.compile(
    r"(?P<product>V(?:NP|J1)46A[12])(?:_NRT)?\.A(?P<day>\d{7})\.(?P<tile>h\d\dv\d\d)"
    r"\.(?P<collection>00[12])(?:\.(?P<made>\d+))?",
    re.I,
)
_SEGMENT = re.compile(r"(F(\d\d)(\d{12}))\.\w+\.OIS\.(vis|tir|li|flag|samples)\b", re.I)
_SEGMENT_LAYERS = {"vis": "radiance", "tir": "thermal", "li": "lunar", "flag": "flags"}
_COMPOSITE = re.compile(
    r"F(\d\d)(\d{4})\.v4.*?(stable_lights|avg_lights_x_pct|pct_lights|cf_cvg|avg_vis)", re.I
)
_MONTHLY = re.compile(
    r"SVDNB_(?P<satellite>\w+?)_(?P<first>\d{8})-(?P<last>\d{8})_(?P<tile>[^_]+)_(?P<kind>[^_]+)"
    r"_v\d+_c(?P<made>\d+)\.(?P<layer>avg_rade|cf_cvg|cvg)",
    re.I,
)
# A clip that keeps a granule's name. A3 is a month's composite, and A4 a year's.
_CLIPPED = re.compile(r"V(?:NP|J1)46A([1-4])(?:_NRT)?[._]A(\d{7})[._]h\d\dv\d\d[._]00([12])", re.I)
_LEVELS: dict[str, Step] = {"1": "D", "2": "D", "3": "M", "4": "Y"}
_CLIPS = {"D": "nightly GeoTIFF", "M": "monthly GeoTIFF", "Y": "yearly GeoTIFF"}


@dataclass(frozen=True, kw_only=True)
class Name:
    """Files with the same time, `scene` and `layer` are versions of one another.

    `layer` is None where the file's own bands tell, and empty for a file that we have no use for.
    """

    product: str
    step: Step
    time: np.datetime64
    units: str
    scene: str = ""
    layer: str | None = None
    version: str = ""
    satellite: int = 0
    collection: int = 2


def parse(name: str, date_order: str | None = None) -> Name:
    if name.lower().endswith(SUFFIXES[2:]):
        return _black_marble(name)
    if match := _SEGMENT.search(name):
        scene, satellite, stamp, layer = match.groups()
        return Name(
            product=DMSP_NIGHTLY,
            step="D",
            time=_time(name, stamp, "%Y%m%d%H%M"),
            units=DMSP_UNITS,
            scene=scene.upper(),
            layer=_SEGMENT_LAYERS.get(layer.lower(), ""),
            satellite=int(satellite),
        )
    if match := _COMPOSITE.search(name):
        satellite, year, layer = match.groups()
        return Name(
            product=DMSP_ANNUAL,
            step="Y",
            time=_time(name, year, "%Y"),
            units=DMSP_UNITS,
            layer=layer.lower(),
            satellite=int(satellite),
        )
    if match := _MONTHLY.search(name):
        step: Step = "M" if match["first"][:6] == match["last"][:6] else "Y"
        period = "monthly" if step == "M" else "annual"
        return Name(
            product=f"VIIRS {period} {match['satellite']} {match['kind']}",
            step=step,
            time=_time(name, match["first"], "%Y%m%d"),
            units=VIIRS_UNITS,
            scene=match["tile"],
            layer={"avg_rade": "radiance", "cf_cvg": "looks", "cvg": ""}[match["layer"].lower()],
            version=match["made"],
        )
    return _clip(name, date_order)


def _black_marble(name: str) -> Name:
    match = _BLACK_MARBLE.search(name)
    if match is None:
        raise InputError(
            f"{name} is not named like a daily Black Marble granule, such as "
            "VNP46A2.A2022272.h09v06.002.2025134023553.h5. Give it its original name."
        )
    return Name(
        product=f"{match['product'].upper()}.{match['collection']}",
        step="D",
        time=_time(name, match["day"], "%Y%j"),
        units=VIIRS_UNITS,
        scene=match["tile"].lower(),
        version=match["made"] or "",
        collection=int(match["collection"]),
    )


def _clip(name: str, date_order: str | None) -> Name:
    if granule := _CLIPPED.search(name):
        step, time = _LEVELS[granule[1]], _time(name, granule[2], "%Y%j")
    else:
        day, step = date_in(name, date_order)
        time = _time(name, f"{day:%Y%m%d}", "%Y%m%d")
    return Name(
        product=_CLIPS[step],
        step=step,
        time=time,
        units=DMSP_UNITS if re.search(r"(?<![a-z])(ols|dmsp)", name, re.I) else VIIRS_UNITS,
        collection=int(granule[3]) if granule else 2,
    )


def _time(name: str, text: str, form: str) -> np.datetime64:
    try:
        moment = datetime.strptime(text, form)
    except ValueError:
        moment = None
    if moment is None or moment.strftime(form) != text:
        raise InputError(f"{name} has '{text}' in its name, which is not a date. Rename it.")
    if not _FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise InputError(
            f"{name} is dated {moment.year}, outside {_FIRST_YEAR} to {LAST_YEAR}. Rename it."
        )
    return np.datetime64(moment, "s")


def plain(band: str) -> str:
    """A band's name without case or punctuation: exports spell the same band in several ways."""
    return re.sub(r"[^a-z0-9]", "", band.lower())
