"""Which rows of a record count as outages."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.outages.causes import has_cause
from windthrow.engine.outages.series import Timeline, from_seconds

# Utilities reuse ticket numbers, so rows of one id that are further apart are two outages.
SAME_OUTAGE = pd.Timedelta(days=1)
_NEVER = pd.Timestamp("2200-01-01", tz="UTC")


def count_once(rows: pd.DataFrame, dropped: Counter[str]) -> pd.DataFrame:
    """One row for each `outage` and area, from its first start to its last end, at its largest.

    A row without an end yields to one with the same start and an end: a later export closed it.
    """
    keys = ["outage", *(["area"] if "area" in rows else [])]
    repeated = rows.duplicated(keys, keep=False)
    several = rows[repeated].sort_values([*keys, "start"]).reset_index(drop=True)
    closed = several.groupby([*keys, "start"], dropna=False)["end"].transform("max")
    several["end"] = several["end"].fillna(closed).fillna(_NEVER)
    outage = several.groupby(keys, dropna=False).ngroup()
    reach = several["end"].groupby(outage).cummax().groupby(outage).shift()
    fresh = reach.isna() | (several["start"] - reach > SAME_OUTAGE)
    rules = dict.fromkeys(rows.columns, "first")
    rules |= dict.fromkeys(("end", "customers", "weight", "storm"), "max") | {"planned": "min"}
    merged = several.groupby(fresh.cumsum()).agg(rules)
    merged["end"] = merged["end"].mask(merged["end"] == _NEVER)
    dropped["rows that repeat an outage"] += len(several) - len(merged)
    once = pd.concat([rows[~repeated], merged])
    return once.sort_values("start", kind="stable", ignore_index=True)


def choose(
    rows: pd.DataFrame,
    causes: Sequence[str] | None,
    exclude_causes: Sequence[str] | None,
    dropped: Counter[str],
) -> NDArray[np.bool_]:
    """The rows that are unplanned and of a wanted cause."""
    kept = ~rows["planned"].to_numpy(bool)
    dropped["rows of planned outages"] += int((~kept).sum())
    wanted = np.ones(len(rows), bool)
    if causes:
        wanted &= has_cause(rows["cause"], causes)
        if not wanted.any():
            common = ", ".join(rows["cause"].value_counts().index[:8]) or "none"
            raise InputError(
                f"No outage has the cause {' or '.join(causes)}. The commonest are: {common}. "
                "Choose among them, or leave the causes out."
            )
    if exclude_causes:
        wanted &= ~has_cause(rows["cause"], exclude_causes)
    dropped["rows of other causes"] += int((kept & ~wanted).sum())
    return kept & wanted


def from_sightings(rows: pd.DataFrame, timeline: Timeline) -> pd.DataFrame:
    """An incident for each outage that a map names, from its sightings in order of time.

    It ends at the first snapshot without it. If no such snapshot follows directly, it is `open`
    and ends at its last sighting. Its place is the one at which it was largest.
    """
    named = rows[rows["incident"].notna()]
    found = named.groupby("outage", sort=False).agg(
        incident=("incident", "first"),
        start=("start", "min"),
        first=("first", "min"),
        last=("last", "max"),
        customers=("customers", "max"),
        cause=("cause", "last"),
        largest=("customers", "idxmax"),
    )
    last = found["last"].to_numpy()
    unseen = np.r_[timeline.before_gap, True][last]
    first_seen = pd.Series(from_seconds(timeline.times[found["first"]]), found.index)
    return found[["incident", "customers", "cause"]].assign(
        start=found["start"].where(found["start"] <= first_seen, first_seen),
        end=from_seconds(np.where(unseen, timeline.times[last], timeline.until[last])),
        open=unseen,
        place=named.loc[found["largest"], "place"].to_numpy(),
    )
