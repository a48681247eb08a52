"""The tables of a forecast, from its members' results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from windthrow.engine.forecasts.ensemble import Outcome, worst_time
from windthrow.engine.forecasts.steps import Times, Values
from windthrow.engine.models.outlook import QUANTILES
from windthrow.pipelines.forecasts.members import MemberResult
from windthrow.pipelines.forecasts.territory import Territory, utc

Tables = dict[str, pd.DataFrame]
# Unfamiliar weather is mentioned once this share of the expected outages comes from it.
_NOTABLE_SHARE = 0.05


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
            partial = figures["areas_unknown"] > 0
            totals.append({"region": region} | served | figures | {"lower_bound": partial} | worst)
            for name, level in self.levels.items():
                chance = np.mean(drawn > level) if figures["areas"] else np.nan
                levels.append((region, name, level, chance, partial))
        tables = {"totals": pd.DataFrame(totals)}
        if self.has_gust:
            tables["totals"]["worst_time"] = utc([total["worst_time"] for total in totals])
        if levels:
            names = ["region", "level", "customers_out", "probability", "lower_bound"]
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
        rows = [(m.number, w.start, w.end, *sums) for m in self.members for w, *sums in m.storms]
        member, start, end, expected, partial = zip(*rows, strict=True)
        window = {"member": member, "start": utc(start), "end": utc(end)}
        return pd.DataFrame(window | {"expected": expected, "lower_bound": partial})

    def _share(self, chosen: Sequence[Any]) -> float:
        """Of the expected outages, that in the areas chosen for each member."""
        expected = np.stack([member.outcome.expected for member in self.members])
        expected[:, np.isnan(self.outcome.expected)] = 0
        parts = map(np.multiply, expected, chosen, strict=True)
        return float(sum(map(np.sum, parts)) / (expected.sum() or 1))

    def warnings(self, highest: Mapping[str, float]) -> list[str]:
        """Why the total is too low. `highest` is as in the members' recipe."""
        said, count = [], len(self.outcome.expected)
        if unknown := int(np.isnan(self.outcome.expected).sum()):
            said.append(
                f"Only {count - unknown:,} of {count:,} areas are covered, so totals and chances "
                "are lower bounds. The others have no weather or no customers count."
            )
        passed = [np.any(~np.isnan(list(m.records.values())), axis=0) for m in self.members]
        if self._share(passed) >= _NOTABLE_SHARE:
            said.append(self._stronger(highest))
        return said

    def _stronger(self, highest: Mapping[str, float]) -> str:
        """Names the peak gust if that is a record, and else the feature that is one most widely."""
        records = pd.concat(pd.DataFrame(member.records) for member in self.members)
        name = "gust_max" if "gust_max" in records else records.count().sort_index().idxmax()
        units = f" {self.territory.model.columns.units.get(name, '')}".rstrip()
        some = sum(name in member.records for member in self.members)
        members = f" in {some} of {len(self.members)} members" * (len(self.members) > 1)
        return (
            "Stronger than any storm that the model learnt from, so the figures are probably too "
            f"low: {name} passes training's highest ({highest[name]:,.1f}{units}){members}, and "
            f"reaches {records[name].max():,.1f}."
        )

    def caveats(self, gust_ms: float) -> list[str]:
        count = len(self.members)
        # A calm member is unlike any storm, which is no reason to doubt that it does little harm.
        beyond = self._share(
            [m.outcome.outside_range & (not m.is_calm and not m.records) for m in self.members]
        )
        several = sum(len(member.storms) > 1 for member in self.members)
        edges = sum(bool((member.wind[[0, -1]] >= gust_ms).any()) for member in self.members)
        gaps = sum(member.has_gaps for member in self.members)
        said = {
            f"{beyond:.0%} of the expected outages come from conditions beyond the range that the "
            "model was trained on.": beyond >= _NOTABLE_SHARE,
            f"{several} of {count} members have more than one storm, and their storms are added "
            "up. Use --start and --end to look at one.": several,
            f"In {edges} of {count} members it is windy at the first or last step, so the figures "
            "cover only part of the storm.": edges,
            f"{gaps} of {count} members lack some steps, so peaks may be too low.": gaps,
            "There is one member, so the ranges leave out the uncertainty of the weather.": count
            == 1,
        }
        return [text for text, applies in said.items() if applies]
