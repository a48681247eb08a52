"""Simulated training tables with known structure."""

import numpy as np
import pandas as pd
from scipy.special import expit


def outage_table(areas=120, events=6, *, seed=0, shared=0.0):
    """Outages that grow with gust. `shared` is the deviation of each storm's own log odds."""
    rng = np.random.default_rng(seed)
    area, event = np.tile(np.arange(areas), events), np.repeat(np.arange(events), areas)
    customers = rng.integers(200, 5000, areas)[area]
    canopy = rng.uniform(0, 1, areas)[area]
    gust = rng.uniform(15, 22, events)[event] + rng.normal(0, 5, len(area)).clip(-14, 14)
    force = 0.3 * (gust - 21) + (canopy - 0.5) + rng.normal(0, shared, events)[event]
    rate = expit(0.5 * force - 1.5 + rng.normal(0, 0.6, len(area)))
    hit = rng.random(len(area)) < expit(force)
    return pd.DataFrame(
        {
            "area": pd.Categorical.from_codes(area, [f"{n:05}" for n in range(areas)]).astype(
                "str"
            ),
            "event": pd.Categorical.from_codes(event, [f"E{n}" for n in range(events)]).astype(
                "str"
            ),
            "start": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(30 * event, "D"),
            "customers_out": np.ceil(rate * customers) * hit,
            "customers": customers,
            "lon": rng.uniform(20, 23, areas)[area],
            "lat": rng.uniform(60, 62, areas)[area],
            "canopy": canopy,
            "gust_max": gust,
            "precip_sum": rng.gamma(2, 8, len(area)),
        }
    )


def object_table(rows=360, features=4, *, storms=12, seed=0):
    """Storm objects whose outages follow `gust_max` alone."""
    rng = np.random.default_rng(seed)
    gust = rng.normal(19, 3, rows)
    outages = rng.poisson(np.exp(np.minimum(0.8 * (gust - 21), 5)))
    frame = pd.DataFrame(
        {
            "object_id": [f"o{n}" for n in range(rows)],
            "time": pd.date_range("2020-01-01", periods=rows, freq="h", tz="UTC"),
            "storm_id": [f"s{n * storms // rows}" for n in range(rows)],
            "lon": rng.uniform(20, 30, rows),
            "lat": rng.uniform(60, 68, rows),
            "outages": outages,
            "damage_class": np.where(outages >= 5, 2, outages > 0),
            "gust_max": gust,
        }
    )
    return frame.assign(**{f"noise_{n}": rng.normal(size=rows) for n in range(1, features)})
