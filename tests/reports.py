"""Results with hostile names, and a reader for the pages made from them."""

import json
from html.parser import HTMLParser

import geopandas as gpd
import numpy as np
import pandas as pd

from tests.studies import Scene, districts, events, totals
from windthrow.storage.forecasts import Forecast, Risk

SCRIPT = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
IDS = {"000": "<script>", "035": "=1+1", "005": SCRIPT}
EVENT = "<b>Bo</b> $\\x$"
START = pd.Timestamp("2021-02-10", tz="UTC")


def hostile_scene(folder):
    """The outages of area 011 are unknown in the largest event."""
    scene = Scene(folder)
    areas = districts().drop(columns="name").replace({"area": IDS})
    (folder / "areas.geojson").write_text(areas.to_json(drop_id=True))
    names = {"area": IDS, "event": {"Bo": EVENT}}
    outages = totals().astype({"customers_out": "Int64"})
    outages.loc[(outages["area"] == "011") & (outages["event"] == "Bo"), "customers_out"] = None
    outages.replace(names).to_csv(folder / "outages.csv", index=False)
    events().replace({"event": {"Bo": EVENT}}).to_csv(folder / "events.csv", index=False)
    scene.settings |= {
        "title": f"Simulated {SCRIPT}",
        "skip": ["map"],
        "storms": {"gust": 24},
        "table": {"features": ["gust_max", "poles"]},
        "model": {"name": "logistic+negbin"},
    }
    return scene


def _outlook(expected):
    columns = {"expected": expected, "p10": expected / 4, "p50": expected, "p90": expected * 2}
    return pd.DataFrame(columns).assign(probability=0.995, worst_time=START, change=-expected / 5)


def _stored(kind, card, tables):
    plain = {n: t.to_wkb() if isinstance(t, gpd.GeoDataFrame) else t for n, t in tables.items()}
    times = {"start": "2021-02-10T00:00:00Z", "end": "2021-02-15T00:00:00Z"}
    shared = {"title": "Simulated coast", "model": "default", "label": "customers_out"}
    return kind(kind.encode(shared | times | card, plain))


def forecast(*, full=True, partial=False):
    """With `full`, every table is longer than a briefing has room for.

    With `partial`, every total lacks areas, and there is every warning.
    """
    areas = districts().replace({"area": IDS}).join(_outlook(100.0 * np.arange(24)))
    whole = _outlook(np.r_[27_600.0, np.arange(9) * 700]).assign(region=[None, *"ABCDEFGHI"])
    whole = whole.assign(areas=6, areas_unknown=2 * partial, lower_bound=partial)
    card = {"issued": "2021-02-10T00:00:00Z", "members": 51, "area_share": 0.1, "gust_ms": 15}
    card |= {"previous_issued": "2021-02-09T12:00:00Z", "notes": []}
    card["warnings"] = ["The figures are too low, for a reason that is long. " * 3] * 3 * partial
    if not full:
        unknown = ["change", "worst_time"]
        tables = {"areas": areas.drop(columns=unknown), "totals": whole[:1].drop(columns=unknown)}
        return _stored(Forecast, card | {"members": 1, "previous_issued": None}, tables)
    gusts = 15 + 10 * np.sin(np.arange(40) / 6)
    levels = {"level": [f"Level {n}" for n in range(6)], "customers_out": 9000 * np.arange(1, 7)}
    levels["lower_bound"] = partial
    past = {"event": [f"Storm {n}" for n in range(5)], "start": START, "difference_ms": 1.5}
    tables = {
        "areas": areas.assign(gust_ms=31.0, duration_p_over_6h=0.4, name="A long name " * 3),
        "totals": whole,
        "levels": pd.DataFrame(levels).assign(region=None, probability=0.3, previous_probability=0),
        "wind": pd.DataFrame({"p10": gusts * 0.8, "p50": gusts, "p90": gusts * 1.3}).assign(
            time=pd.date_range(START, periods=40, freq="3h")
        ),
        "analogues": pd.DataFrame(past).assign(gust_ms=30.0, customers_out=[np.nan, 5, 6, 7, 8]),
    }
    notes = [
        "The forecast's gusts were not corrected to the source that the model learnt from."
    ] * 6
    return _stored(Forecast, card | {"notes": notes}, tables)


def risk(shapes=None):
    """Thirty years, which bound the 10-year level but not the 25-year one."""

    def both(rows):
        return pd.concat([rows.assign(scenario=name) for name in ("today", "=trimmed")])

    def yearly(expected):
        ends = {"expected_annual_low": expected * 0.8, "expected_annual_high": expected * 1.3}
        return pd.DataFrame({"expected_annual": expected} | ends)

    levels = pd.DataFrame(
        [(2, 400, 300, 550), (10, 900, 700, 1500), (25, 1400, 950, None), (100, None, 1300, None)],
        columns=["return_period_years", "customers_out", "low", "high"],
    )
    levels = levels.assign(open_above=levels["high"].isna(), beyond_record=[0, 0, 0, 1])
    levels = levels.astype({"beyond_record": bool})
    areas = districts() if shapes is None else districts().set_geometry(shapes)
    storms = events().assign(expected=[1500.0, 900, 400], gust_ms=30.0)
    tables = {
        "areas": both(areas.replace({"area": IDS}).join(yearly(10.0 * np.arange(24)))),
        "totals": both(yearly(np.array([2760.0]))).assign(change=[np.nan, -500]),
        "levels": both(levels.assign(area=None)),
        "curve": both(levels[:3]),
        "storms": both(storms),
    }
    card = {"years": 30.0, "storms": 3, "confidence": 0.9, "scenarios": ["today", "=trimmed"]}
    return _stored(Risk, card | {"notes": []}, tables)


class Parsed(HTMLParser):
    """A page's `sections`, its visible `text`, table `rows`, `tags` and the JSON of its maps."""

    def __init__(self, html):
        super().__init__()
        self.sections, self.rows, self.tags, self.data, self.text = [], [], [], [], ""
        self._inside = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self._inside = "json" if ("type", "application/json") in attributes else tag
        self.tags.append((tag, dict(attributes)))
        if tag == "section":
            self.sections.append(dict(attributes)["id"])
        if tag == "tr":
            self.rows.append([])

    def handle_endtag(self, tag):
        self._inside = None

    def handle_data(self, data):
        if self._inside == "json":
            self.data.append(json.loads(data))
        elif self._inside not in ("script", "style"):
            self.text += f"{data} "
        if self._inside == "td":
            self.rows[-1].append(data)
