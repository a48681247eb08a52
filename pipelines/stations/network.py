"""The sites of all sources as one network, with hourly values and a place among the areas."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.areas import match_ids
from windthrow.engine.errors import InputError
from windthrow.engine.stations.hours import HOUR_S, Reports, hourly
from windthrow.engine.stations.placement import Placement, place
from windthrow.engine.times import Period
from windthrow.engine.weather.fields import describe
from windthrow.engine.weather.units import same_unit
from windthrow.storage.areas import Areas
from windthrow.storage.stations.observed import Field, Observed


@dataclass(frozen=True, kw_only=True)
class Measured:
    """A field by hour. Its reports and its placement number only the sites that have the field."""

    units: str
    statistic: str
    interval_s: int
    step_s: int
    reports: Reports
    placement: Placement
    sites: int


class Network:
    """Sites in order of id, so that the order of the files changes nothing."""

    def __init__(self, sources: list[Observed], areas: Areas, listed: pd.DataFrame | None) -> None:
        self._sources, self._areas = sources, areas
        self.sites = (
            pd.concat(s.sites.assign(by_area=s.by_area) for s in sources).groupby(level=0).first()
        )
        if listed is not None:
            match = match_ids(self.sites.index, listed.index)
            self.sites.loc[match.found, ["lon", "lat"]] = listed.to_numpy()[
                match.positions[match.found]
            ]
        named = self.sites["by_area"].to_numpy(bool) | self.sites["lon"].isna().to_numpy()
        match = match_ids(self.sites.index.where(self.sites["by_area"]), areas.ids)
        self._named = match.positions
        if match.conflict and self.sites["lon"].isna().any():
            match.require(sources[0].source)
        lost = named & ~match.found & self.sites["lon"].isna().to_numpy()
        self.unplaced = list(self.sites.index[lost])
        for source in sources:
            if source.sites.index.isin(self.unplaced).all():
                cause = "are no area's ids, and " if source.by_area else ""
                raise InputError(
                    f"{source.source}: its sites, such as {source.sites.index[0]}, {cause}have no "
                    "position. Add lon and lat columns, or give a table of sites with them."
                )

    @property
    def fields(self) -> list[str]:
        return sorted({name for source in self._sources for name in source.fields})

    def measure(self, name: str, period: Period, *, max_distance_km: float) -> Measured | None:
        """The field by hour within the period, or None where it has no value there."""
        holders = [source for source in self._sources if name in source.fields]
        first = holders[0].fields[name]
        for source in holders:
            other = source.fields[name]
            if other.statistic != first.statistic or not same_unit(other.units, first.units):
                raise InputError(
                    f"{name} is {_kind(first)} in {holders[0].source} and {_kind(other)} in "
                    f"{source.source}, which do not mix. Use one of them."
                )
        parts, steps = [], []
        for how in sorted({(s.fields[name].reduction, s.fields[name].corrected) for s in holders}):
            alike = [
                s for s in holders if (s.fields[name].reduction, s.fields[name].corrected) == how
            ]
            reports = self._joined(alike, name)
            if not how[1]:
                reports = self._once(reports, name)
            steps.append(int(reports.step.max(initial=HOUR_S)))
            parts.append(hourly(reports, how[0]) if len(reports) else reports)
        reports = parts[0] if len(parts) == 1 else self._once(_concat(parts).in_order(), name)
        if period != Period():
            reports = reports.take(period.holds(reports.time.view("M8[s]")))
        if not len(reports):
            return None
        used = np.flatnonzero(np.bincount(reports.site))
        lon, lat = (self.sites[column].to_numpy(np.float64)[used] for column in ("lon", "lat"))
        return Measured(
            units=first.units,
            statistic=first.statistic,
            interval_s=0 if first.statistic == "instant" else max(steps),
            step_s=max(steps),
            reports=replace(reports, site=_renumbered(used)[reports.site]),
            placement=place(
                self._areas.geometry, lon, lat, self._named[used], max_distance_km=max_distance_km
            ),
            sites=len(used),
        )

    def _joined(self, sources: list[Observed], name: str) -> Reports:
        parts = []
        for source in sources:
            reports = source.fields[name].reports
            numbers = self.sites.index.get_indexer(source.sites.index).astype(np.int32)
            parts.append(
                replace(reports, site=numbers[reports.site]).take(~np.isnan(reports.value))
            )
        return _concat(parts).in_order()

    def _once(self, reports: Reports, name: str) -> Reports:
        """Overlapping files repeat reports, and must agree on them."""
        if not (repeats := reports.repeats).any():
            return reports
        rows = np.flatnonzero(repeats)
        values = reports.value
        if len(differing := rows[~np.isclose(values[rows], values[rows - 1], rtol=1e-5)]):
            row = differing[0]
            site = self.sites.index[reports.site[row]]
            files = [s.source for s in self._sources if name in s.fields and site in s.sites.index]
            raise InputError(
                f"{' and '.join(files[:3])}: {site} has two values of {name} at "
                f"{reports.time[row].astype('M8[s]')} UTC, {values[row - 1]:g} and "
                f"{values[row]:g}. Keep one of them, or check the time zone."
            )
        return reports.take(~repeats)


def _kind(field: Field) -> str:
    return f"{describe(field.statistic, None)} in {field.units}"


def _concat(parts: list[Reports]) -> Reports:
    if len(parts) == 1:
        return parts[0]
    return Reports(**{key: np.concatenate([vars(p)[key] for p in parts]) for key in vars(parts[0])})


def _renumbered(used: NDArray[Any]) -> NDArray[np.int32]:
    numbers = np.zeros(used[-1] + 1, np.int32)
    numbers[used] = np.arange(len(used))
    return numbers
