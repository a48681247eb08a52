"""Logs of incidents as utilities export them: steps, typos, holes and their own headers."""

import numpy as np
import pandas as pd
import pytest

from tests.outage_records import at, peaks_of, squares, window
from windthrow.engine.errors import InputError
from windthrow.engine.outages.quality import log_timeline
from windthrow.engine.outages.series import DAY, customers_out_at
from windthrow.pipelines import collect, outages, plan, run
from windthrow.storage.outages import read_incidents
from windthrow.storage.outages.store import read_series


@pytest.fixture
def to(tmp_path):
    return tmp_path / "outages"


def log(*rows):
    """Rows of id, area, the hours of the start and end, and customers."""
    frame = pd.DataFrame(rows, columns=["id", "area", "start", "end", "customers"])
    return frame.assign(start=at(frame["start"]), end=at(frame["end"]))


def routine(days):
    """An hour's incident of 5 customers every six hours."""
    return [(f"r{n}", "a", 6 * n, 6 * n + 1, 5) for n in range(4 * days)]


def labelled(files, to, **options):
    with collect() as summary:
        peaks = outages(files, to=to, **{"events": window(0, 24)} | options)
    return peaks, " ".join(summary.remarks["outages"])


STEPS = log(("t", "a", 1, 2, 60), ("t", "a", 1, 5, 40))


def test_steps_add_up_to_one_incident(to):
    steps = STEPS.assign(Step=[1, 2], cause=["Wind", None])
    total = log(("t", "a", 1, 5, 100))
    peaks, _ = labelled([pd.concat([steps, steps, total]), steps], to, causes="wind")
    assert peaks[["customers_out", "outages", "customer_hours"]].values.tolist() == [[100, 1, 220]]
    found = pd.read_parquet(to / "incidents")
    assert found[["customers", "duration_hours", "open"]].values.tolist() == [[100, 4, False]]
    assert read_incidents(steps)["customers"].tolist() == [100]


def test_a_step_that_is_still_out_keeps_its_incident_open():
    found = read_incidents(STEPS.assign(step=[1, 2], end=[at(2), pd.NaT]))
    assert found[["customers", "open"]].values.tolist() == [[100, True]]


@pytest.mark.parametrize(
    ("files", "columns", "peak"),
    [
        (STEPS, {"step": "end"}, 100),
        (STEPS, {"step": "none"}, 60),
        (STEPS.assign(Revision=[1, 2]), {}, 60),
        ([STEPS[:1], STEPS[1:]], {}, 60),
        (STEPS.assign(end=at(5)), {}, 60),
        (STEPS.assign(start=at([1, 2])), {}, 60),
        (STEPS.assign(start=at([1, 2]), step=[1, 2]), {}, 60),
    ],
)
def test_evidence_tells_steps_from_repeats(to, files, columns, peak):
    assert peaks_of(labelled(files, to, columns=columns)[0]) == {"a": peak}
    assert pd.read_parquet(to / "incidents")["customers"].tolist() == [peak]


def test_rows_that_may_be_steps_are_refused_where_it_matters(to):
    with pytest.raises(InputError, match=r'add 40 customers, give --column step="end".*step=none'):
        labelled(STEPS, to)
    peaks, remarks = labelled(pd.concat([STEPS, log(("u", "b", 1, 2, 9000))]), to)
    assert peaks_of(peaks)["a"] == 60
    assert "different ends (t)" in remarks


def test_an_area_that_an_unmatched_id_may_mean_is_unknown(to):
    rows = log((1, "MACOMB CO", 1, 2, 50), (2, "WAYNE", 1, 2, 7))
    areas = squares(["Macomb", "Wayne"])
    peaks, remarks = labelled(rows, to, areas=areas)
    assert peaks_of(peaks) == {"Wayne": 7}
    assert "'MACOMB CO' (nearest: 'Macomb')" in remarks
    assert peaks_of(labelled(rows, to, areas=areas, unlisted="zero")[0])["Macomb"] == 0


@pytest.mark.parametrize(("other", "zeros"), [("1001", {"46102": 0}), ("46113", {})])
def test_counties_of_other_states_raise_no_doubt(to, other, zeros):
    rows = log((1, "46099", 1, 2, 7), (2, other, 1, 2, 50))
    peaks, _ = labelled(rows, to, areas=squares(["46099", "46102"]))
    assert peaks_of(peaks) == {"46099": 7} | zeros


def test_a_mistyped_year_counts_only_in_its_own_storm(to):
    events = pd.concat([window(0, 24), window(500, 524, "later")])
    rows = log(*routine(40), ("880264", "b", 2, 3 + 365 * 24, 900))
    peaks, remarks = labelled(rows, to, events=events)
    assert peaks.query("area == 'b'")["customers_out"].tolist() == [900, 0]
    assert "incident 880264 (365 days)" in remarks
    assert pd.read_parquet(to / "incidents").query("open")["incident"].tolist() == ["880264"]


def test_months_of_restoration_after_a_hurricane_are_real(to):
    hurricane = [(days, "b", 2, 24 * days, 100) for days in (40, 70, 110, 190)]
    peaks, _ = labelled(log(*routine(200), *hurricane), to, events=window(2000, 2024))
    assert peaks_of(peaks)["b"] == 200


def test_a_hole_in_a_busy_log_is_a_gap(to):
    rows = [row for row in routine(60) if not 480 < row[2] < 720]
    rows = log(*rows, ("ends in the hole", "a", 474, 600, 9))
    spans = {"before": (400, 420), "most": (465, 485), "little": (475, 495), "in": (590, 610)}
    events = pd.concat(window(*span, name) for name, span in spans.items())
    peaks, remarks = labelled(rows, to, events=events)
    assert dict(peaks[["event", "coverage"]].round(2).values) == {"before": 1, "most": 0.75}
    assert pd.read_parquet(to / "events")["gap_hours"].round().tolist()[:2] == [0, 5]
    assert pd.read_parquet(to / "gaps")["end"].tolist() == [at(720)]
    assert "2024-01-21 to 2024-01-31" in remarks
    assert len(labelled(rows, to, events=events, unlisted="zero")[0]) == 4


@pytest.mark.parametrize(
    "days",
    [
        lambda rng: rng.uniform(0, 3000, 3000),
        lambda rng: np.r_[rng.uniform(0, 900, 500), rng.normal(np.arange(5000) % 9 * 99, 0.2)],
        lambda rng: np.r_[rng.uniform(0, 220, 9000), rng.uniform(220, 365, 60)],
        lambda rng: rng.exponential(2, 5000),
    ],
    ids=["steady", "bursts", "quiet season", "one storm"],
)
def test_chance_makes_no_hole(days):
    for seed in range(20):
        starts = (days(np.random.default_rng(seed)) * DAY).astype(np.int64)
        span = starts.min(), starts.max() + 60
        assert not log_timeline(starts, starts + 60, span=span, complete=False).before_gap.any()


def test_the_summary_says_which_columns_were_used(to):
    rows = log((1, "a", 1, 2, 5), (2, "a", 1, 2, 70)).rename(columns={"id": "Ticket #"})
    peaks, remarks = labelled(rows.assign(**{"Cause Desc": ["Wind", "Scheduled work"]}), to)
    assert peaks_of(peaks) == {"a": 5}
    assert "id is 'Ticket #', cause is 'Cause Desc'" in remarks
    assert "No column of causes" not in remarks
    assert "No column of causes" in labelled(rows, to)[1]


@pytest.mark.parametrize("command", [plan, run])
def test_one_early_error_lists_every_missing_column(tmp_path, command):
    (tmp_path / "log.csv").write_text("Place,Off,Back,Meters\na,2024-01-01,2024-01-02,5\n")
    (tmp_path / "areas.geojson").write_text(squares().to_json(drop_id=True))
    study = {
        "output": str(tmp_path / "results"),
        "areas": {"file": str(tmp_path / "areas.geojson"), "id": "area"},
        "outages": {"files": str(tmp_path / "log.csv"), "columns": {"start": "Off"}},
    }
    message = r"no column for 'area', nor for 'end', nor for 'customers'\..* columns.end = "
    with pytest.raises(InputError, match=message):
        command(study)
    assert not (tmp_path / "results").exists()


def test_an_incident_without_a_count_is_never_a_zero(to):
    rows = log((1, "a", 1, 5, None), (2, "a", 3, 4, 9), (3, "b", 11, 13, None), (4, "b", 20, 21, 7))
    events = pd.concat([window(0, 6), window(7, 9, "calm"), window(10, 14, "uncounted")])
    labelled(rows, to, events=events)
    found = customers_out_at(read_series(to), list("aaaab"), at([2, 3, 4, 5, 2]))
    np.testing.assert_array_equal(found, [np.nan, 9, np.nan, 0, 0])
    peaks = pd.read_parquet(to / "events")[["peak_customers_out", "system_peak"]]
    np.testing.assert_array_equal(peaks, [[9, 9], [0, 0], [np.nan, np.nan]])
