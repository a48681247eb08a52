"""The tables of a forecast, from its members' results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from windthrow.engine.forecasts.ensemble import Outcome, worst_time
from windthrow.engine.forecasts.steps import Times, Values
from windthrow.engine.models.outlook import QUANTILES
from windthrow.pipelines.forecasts.members import MemberResult
from windthrow.pipelines.forecasts.territory import Territory, utc

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True, kw_only=True)
class Ensemble:
    """`regions` names each area's region, and `levels` are totals by name."""

    members: Sequence[MemberResult]
    times: Times
    territory: Territory
    regions: pd.Series | None
    levels: Mapping[str, float]

    @cached_property
    def outcome(self) -> Outcome:
        return Outcome.of_members([member.outcome for member in self.members])

    @cached_property
    def peaks(self) -> Values:
        return np.stack([member.peak for member in self.members])

    @cached_property
    def peak_times(self) -> Times:
        return np.stack([member.peak_time for member in self.members])

    @property
    def has_gust(self) -> bool:
        return not np.isnan(self.peaks).all()

    def tables(self) -> Tables:
        tables = {"areas": self._areas(), **self._totals(), "members": self._storms()}
        if self.has_gust:
            winds = np.quantile([m.wind for m in self.members], list(QUANTILES.values()), axis=0)
            tables["wind"] = pd.DataFrame(
                {"time": utc(self.times)} | dict(zip(QUANTILES, winds, strict=True))
            )
        objects = {m.number: m.objects for m in self.members if m.objects is not None}
        if objects:
            joined = pd.concat(objects, names=["member"])
            tables["objects"] = joined.reset_index("member").reset_index(drop=True)
        return tables

    def _areas(self) -> pd.DataFrame:
        frame = self.territory.keys()
        if self.regions is not None:
            frame.insert(1, "region", self.regions)
        frame = frame.join(self.outcome.frame())
        if self.has_gust:
            frame["gust_ms"], frame["gust_p90_ms"] = np.quantile(self.peaks, [0.5, 0.9], axis=0)
            frame["worst_time"] = utc(worst_time(self.peaks, self.peak_times))
        return frame

    def _totals(self) -> Tables:
        groups = {None: np.arange(len(self.territory.areas))}
        if self.regions is not None:
            groups |= self.regions.groupby(self.regions).indices
        customers, totals, levels = self.territory.static.get("customers"), [], []
        for region, areas in groups.items():
            figures, drawn = self.outcome.total(areas)
            served = {} if customers is None else {"customers": np.nansum(customers[areas])}
            worst = {"worst_time": self._worst_time(areas)} if self.has_gust else {}
            totals.append({"region": region} | served | figures | worst)
            for name, level in self.levels.items():
                chance = np.mean(drawn > level) if figures["areas"] else np.nan
                levels.append((region, name, level, chance))
        tables = {"totals": pd.DataFrame(totals)}
        if self.has_gust:
            tables["totals"]["worst_time"] = utc([total["worst_time"] for total in totals])
        if levels:
            names = ["region", "level", "customers_out", "probability"]
            tables["levels"] = pd.DataFrame(levels, columns=names)
        return {name: table.astype({"region": "string"}) for name, table in tables.items()}

    def _worst_time(self, areas: np.ndarray) -> np.datetime64:
        """The worst time of the area by which half of the expected outages have had theirs."""
        times = worst_time(self.peaks[:, areas], self.peak_times[:, areas])
        order = np.argsort(times)
        weight = np.nan_to_num(self.outcome.expected[areas]) + 1e-9 * ~np.isnat(times)
        running = np.cumsum(weight[order])
        return times[order][running.searchsorted(running[-1] / 2)]

    def _storms(self) -> pd.DataFrame:
        rows = [(m.number, w.start, w.end, total) for m in self.members for w, total in m.storms]
        member, start, end, expected = zip(*rows, strict=True)
        return pd.DataFrame(
            {"member": member, "start": utc(start), "end": utc(end), "expected": expected}
        )

    def caveats(self, gust_ms: float) -> list[str]:
        outcome, count = self.outcome, len(self.members)
        unknown = int(np.isnan(outcome.expected).sum())
        known = ~np.isnan(outcome.expected)
        beyond = np.nansum(outcome.expected * outcome.outside_range) / (
            np.nansum(outcome.expected) or 1
        )
        several = sum(len(member.storms) > 1 for member in self.members)
        edges = sum(bool((member.wind[[0, -1]] >= gust_ms).any()) for member in self.members)
        gaps = sum(member.has_gaps for member in self.members)
        said = {
            f"{unknown:,} of {len(known):,} areas have no weather or no customers count, and are "
            "left out of the totals.": unknown,
            f"{beyond:.0%} of the expected outages come from conditions beyond the range that the "
            "model was trained on.": beyond >= 0.05,
            f"{several} of {count} members have more than one storm, and their storms are added "
            "up. Use --start and --end to look at one.": several,
            f"In {edges} of {count} members it is windy at the first or last step, so the figures "
            "cover only part of the storm.": edges,
            f"{gaps} of {count} members lack some steps, so peaks may be too low.": gaps,
            "There is one member, so the ranges leave out the uncertainty of the weather.": count
            == 1,
        }
        return [text for text, applies in said.items() if applies]
