"""Which rows of a record count as outages."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.outages.causes import has_cause
from windthrow.engine.outages.series import DAY, Timeline, from_seconds, to_seconds

# Utilities reuse ticket numbers, so rows of one id that are further apart are two outages.
SAME_OUTAGE = pd.Timedelta(days=1)
_NEVER = pd.Timestamp("2200-01-01", tz="UTC")
# Only a disaster keeps customers out for longer, and it does so in many incidents at once.
LONG_S = 30 * DAY
_LONG_TIMES_USUAL, _USUAL_QUANTILE = 10, 0.95
_PEERS, _PEER_SHARE, _PEER_DAYS = 3, 0.2, 7


def count_once(rows: pd.DataFrame, dropped: Counter[str]) -> pd.DataFrame:
    """One row for each `outage`, area and `step`: its whole span, at its largest.

    A row without an end yields to one with the same start and an end: a later export closed it.
    In the result, only the steps of one outage in one area share a number in `outage`.
    """
    keys = _keys(rows)
    repeated = rows.duplicated(keys, keep=False)
    several = rows[repeated].sort_values([*keys, "start"]).reset_index(drop=True)
    of_step, of_any = (
        several.groupby([*keys, "start", *step], dropna=False)["end"].transform("max")
        for step in (["step"], [])
    )
    closed = of_step.where(several["step"].notna(), of_any)
    several["end"] = several["end"].fillna(closed).fillna(_NEVER)
    outage = several.groupby(keys, dropna=False).ngroup()
    reach = several["end"].groupby(outage).cummax().groupby(outage).shift()
    several["outage"] = (reach.isna() | (several["start"] - reach > SAME_OUTAGE)).cumsum()
    whole = several.groupby("outage")
    # Beside an outage's steps, a row without a step is its total.
    kept = several["step"].notna() | (whole["step"].transform("count") == 0)
    shared = {"cause": whole["cause"].transform("first")}
    shared["planned"] = whole["planned"].transform("min")
    merged = _merged(several.assign(**shared)[kept], ["outage", "step"])
    merged["end"] = merged["end"].mask(merged["end"] == _NEVER)
    dropped["rows that repeat an outage"] += len(several) - len(merged)
    dropped["rows added to an outage as further steps"] += len(merged) - whole.ngroups
    single = rows[~repeated]
    once = pd.concat([single.assign(outage=-np.arange(len(single))), merged])
    return once.sort_values("start", kind="stable", ignore_index=True)


def join_steps(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each outage of `count_once`, with the most customers that it had out at once."""
    stepped = rows.duplicated("outage", keep=False)
    if not stepped.any():
        return rows
    steps = rows[stepped]
    joined = _merged(steps, ["outage"])
    joined["customers"] = joined["outage"].map(_most_at_once(steps, steps["outage"]))
    joined["end"] = joined["end"].mask(joined["outage"].isin(steps["outage"][steps["end"].isna()]))
    return pd.concat([rows[~stepped], joined]).sort_values(
        "start", kind="stable", ignore_index=True
    )


def possible_steps(rows: pd.DataFrame) -> pd.Series:
    """The customers that outages gain, by `incident`, if rows with different ends are steps."""
    keys = _keys(rows)
    closed = rows[rows.duplicated(keys, keep=False)].dropna(subset=["end", "customers"])
    closed = _merged(closed, [*keys, "end"])
    outage = closed.groupby(keys, dropna=False).ngroup()
    whole = closed.groupby(outage).agg({"incident": "first", "customers": "max"})
    gain = (_most_at_once(closed, outage) - whole["customers"]).set_axis(whole["incident"])
    return gain[gain >= 0.5]


def _keys(rows: pd.DataFrame) -> list[str]:
    return ["outage", *(["area"] if "area" in rows else [])]


def _merged(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    rules = dict.fromkeys(rows.columns, "first") | {"start": "min"}
    rules |= dict.fromkeys(("end", "customers", "weight", "storm"), "max")
    rules = {name: rule for name, rule in rules.items() if name not in keys}
    return rows.groupby(keys, dropna=False).agg(rules).reset_index()[rows.columns]


def _most_at_once(rows: pd.DataFrame, outage: pd.Series) -> pd.Series:
    start, end = to_seconds(rows["start"]), to_seconds(rows["end"].fillna(_NEVER))
    size, owner = rows["customers"].to_numpy(float), np.tile(outage, 2)
    # Ends come first, so that a row which follows another does not overlap it.
    order = np.argsort(np.r_[np.maximum(end, start + 1), start], kind="stable")
    out = pd.Series(np.r_[-size, size][order], owner[order])
    return out.groupby(level=0).cumsum().groupby(level=0).max()


def overlong(rows: pd.DataFrame) -> NDArray[np.bool_]:
    """The closed rows whose length the rest of the log makes implausible, as a mistyped year does.

    Such a row lasts over a month and far longer than is usual, and the outages that began around
    it were all over much sooner.
    """
    length = (rows["end"] - rows["start"]).dt.total_seconds()
    usual = length.quantile(_USUAL_QUANTILE, interpolation="higher")
    odd = np.array((length > LONG_S) & (length > _LONG_TIMES_USUAL * usual))
    if not odd.any():
        return odd
    days = pd.DataFrame({"day": to_seconds(rows["start"]) // DAY, "length": length})
    long = days[length >= _PEER_SHARE * LONG_S].groupby(rows["outage"]).max()
    for day, begun in days[odd].set_axis(np.flatnonzero(odd)).groupby("day"):
        peers = long["length"][(long["day"] - day).abs() <= _PEER_DAYS].nlargest(_PEERS + 1)
        if len(peers) > _PEERS:  # One of them is the row itself.
            odd[begun.index] = _PEER_SHARE * begun["length"] > peers.min()
    return odd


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
