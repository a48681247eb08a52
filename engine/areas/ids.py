"""Matching the ids in a table to the ids of the areas."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.errors import InputError

# The Census Bureau's long ids start with the summary level, as in 1400000US26163500100.
_CENSUS_PREFIX = re.compile(r"^\d{3}[0-9a-z]{4}us(?=\d)")
_TRACT = re.compile(r"\d{10,11}")
_CONNECTICUT_TRACT = re.compile(r"9(?:0(?:0[13579]|1[135])|1[1-9]0)(\d{6})")
_CONNECTICUT_COUNTY = re.compile(r"90(?:0[13579]|1[135])")
_CONNECTICUT_REGION = re.compile(r"91[1-9]0")
# Two releases of one vintage differ in a few tracts of open water; two vintages in 10 to 30 %.
_VINTAGE_SHARE, _VINTAGE_TRACTS = 0.02, 3


@dataclass(frozen=True, kw_only=True)
class IdMatch:
    """`positions` gives each row's area, or -1.

    `unmatched` lists the distinct ids without an area, and `respelled` counts those that found
    theirs under another spelling. `conflict` says so where the two sets of ids come from
    different editions of the boundaries.
    """

    positions: NDArray[np.intp]
    unmatched: list[str]
    respelled: int
    conflict: str | None

    @property
    def found(self) -> NDArray[np.bool_]:
        return self.positions >= 0

    def require(self, source: object) -> IdMatch:
        """Refuse ids that belong to other areas, or to another edition of them."""
        if self.conflict:
            raise InputError(f"{source}: {self.conflict}")
        if len(self.positions) and not self.found.any():
            raise InputError(
                f"{source}: none of its ids, such as {', '.join(self.unmatched[:3]) or 'blanks'}, "
                "is the id of an area. Check the id column of both files."
            )
        return self


def match_ids(ids: Any, areas: Iterable[str]) -> IdMatch:
    """Find each of `ids` among the ids of the areas.

    An id that has no exact match may differ in letter case, leading zeros or the Census prefix,
    or be a Connecticut tract under the other county code, provided that one area fits.
    """
    known = [str(area) for area in areas]
    column = ids if isinstance(ids, pd.Series) else pd.Series(ids)
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, values = pd.factorize(column)
    given = np.array([str(value) for value in values.tolist()], dtype=object)
    places = pd.Index(known).get_indexer(given)
    exact = int((places >= 0).sum())
    for spelling in (_loose, _without_connecticut_county):
        if len(absent := np.flatnonzero(places < 0)):
            lookup = _unique_spellings(known, spelling)
            places[absent] = [lookup.get(spelling(name), -1) for name in given[absent]]
    unmatched = sorted(given[places < 0])
    unnamed = [known[n] for n in np.setdiff1d(np.arange(len(known)), places)] if unmatched else []
    return IdMatch(
        positions=np.append(places, -1)[codes],
        unmatched=unmatched,
        respelled=int((places >= 0).sum()) - exact,
        conflict=_conflict(unmatched, unnamed, known) if unnamed else None,
    )


def _loose(name: str) -> str:
    name = _CENSUS_PREFIX.sub("", " ".join(name.casefold().split()))
    whole = name.removesuffix(".0")
    return whole.lstrip("0") or "0" if whole.isdigit() else name


def _without_connecticut_county(name: str) -> str:
    """Connecticut's tracts kept their last six digits when its counties became regions."""
    tract = _CONNECTICUT_TRACT.fullmatch(name := _loose(name))
    return f"connecticut {tract[1]}" if tract else name


def _unique_spellings(known: list[str], spelling: Callable[[str], str]) -> dict[str, int]:
    spelled = [spelling(name) for name in known]
    counts = Counter(spelled)
    return {name: place for place, name in enumerate(spelled) if counts[name] == 1}


def _conflict(unmatched: list[str], unnamed: list[str], known: list[str]) -> str | None:
    """Why ids lack an area while areas in the same counties lack an id, if that is so."""
    extra, absent = ([_loose(name) for name in names] for names in (unmatched, unnamed))
    tracts = [name for name in map(_loose, known) if _TRACT.fullmatch(name)]
    # Tracts numbered from 990000 are open water, which cartographic boundaries leave out.
    extra, absent = (
        [name for name in names if _TRACT.fullmatch(name) and name[-6:] < "990000"]
        for names in (extra, absent)
    )
    counties = {name[:-6] for name in extra} & {name[:-6] for name in absent}
    extra, absent = ([n for n in names if n[:-6] in counties] for names in (extra, absent))
    total = sum(name[:-6] in counties for name in tracts)
    if min(len(extra), len(absent)) < max(_VINTAGE_TRACTS, _VINTAGE_SHARE * total):
        return None
    return (
        f"its census tracts are of another vintage than the areas (2010 and 2020 tracts differ): "
        f"{len(extra):,} of its tracts, such as {extra[0].zfill(11)}, have no area, and "
        f"{len(absent):,} areas in the same counties, such as {absent[0].zfill(11)}, have no "
        "row. Use boundaries and tables of one vintage."
    )


def connecticut_note(match: IdMatch, areas: Iterable[str]) -> str | None:
    """A remark where Connecticut is in counties on one side and planning regions on the other."""
    extra, known = ([_loose(name) for name in names] for names in (match.unmatched, areas))
    pairs = (_CONNECTICUT_COUNTY, _CONNECTICUT_REGION), (_CONNECTICUT_REGION, _CONNECTICUT_COUNTY)
    if any(any(map(a.fullmatch, extra)) and any(map(b.fullmatch, known)) for a, b in pairs):
        return (
            "Connecticut is left missing: its counties (09001-09015) and its planning regions "
            "(09110-09190, from 2022) do not nest."
        )
    return None
