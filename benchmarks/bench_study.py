"""One `run` from Taiwan's weather files, villages and outages to held-out scores.

Data: Taipower and the Central Weather Bureau. Each of six typhoons is left out in turn.
"""

from benchmarks.measure import real_data, seconds
from windthrow import pipelines

TARGETS = {"r2": 0.20, "auc": 0.90, "within_event_auc": 0.76}


def taiwan_study(data, output):
    folder = data / "taiwan"
    return {
        "output": output,
        "areas": {"file": folder / "villages.geojson"},
        "weather": {"files": folder / "weather_*.nc"},
        "events": {"file": folder / "events.csv"},
        "outages": {"files": folder / "outages.csv"},
    }


def run(report, scratch):
    if (data := real_data()) is None:
        return
    study = taiwan_study(data, scratch / "taiwan")
    report.figure("the Taiwan study", seconds(lambda: pipelines.run(study)), "s")
    scores = pipelines.run(study).evaluation.scores.set_index("model")
    for name, target in TARGETS.items():
        report.figure(f"held-out {name}", scores.loc["default", name], at_least=target)
        baseline = "mean" if name == "r2" else "wind"
        report.figure(f"  of the {baseline} baseline", scores.loc[baseline, name])
