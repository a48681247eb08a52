"""What a night-light file is, as far as its name tells."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from windthrow.engine.errors import InputError
from windthrow.engine.times import LAST_YEAR
from windthrow.storage.lights.store import DMSP_UNITS, VIIRS_UNITS

SUFFIXES = (".tif", ".tiff", ".h5", ".he5", ".hdf5")
DMSP_NIGHTLY, DMSP_ANNUAL = "DMSP-OLS nightly", "DMSP-OLS annual"
_FIRST_YEAR = 1992
Step = Literal["D", "M", "Y"]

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
_CLIP_DATES: tuple[tuple[str, str, Step], ...] = (
    (r"((?:19|20)\d\d)[-_.]?([01]\d)[-_.]?([0-3]\d)(?:\d{4}|\d{6})?", "%Y%m%d", "D"),
    (r"((?:19|20)\d\d)[-_.]?([0-3]\d\d)", "%Y%j", "D"),
    (r"((?:19|20)\d\d)[-_.]?([01]\d)(?![-_.]\d)", "%Y%m", "M"),
    (r"(?<!\d[-_.])((?:19|20)\d\d)(?![-_.]\d)", "%Y", "Y"),
)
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


def parse(name: str) -> Name:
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
    return _clip(name)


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


def _clip(name: str) -> Name:
    granule = _BLACK_MARBLE.search(name)
    for pattern, form, step in _CLIP_DATES:
        if match := re.search(rf"(?<!\d){pattern}(?!\d)", granule[0][:20] if granule else name):
            return Name(
                product=_CLIPS[step],
                step=step,
                time=_time(name, "".join(match.groups()), form),
                units=DMSP_UNITS if re.search(r"(?<![a-z])(ols|dmsp)", name, re.I) else VIIRS_UNITS,
                collection=int(granule["collection"]) if granule else 2,
            )
    raise InputError(
        f"{name} has no date in its name, or not with the year first. "
        "Rename it like lights_2021-02-16.tif."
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
