"""Skill on the Pacific Northwest, and the time and memory of simulated studies."""

from pathlib import Path

import pandas as pd

from benchmarks import northwest
from benchmarks.measure import Report, real_data, watched
from tests.duration_scenes import Scene
from windthrow.pipelines import duration, outages
from windthrow.pipelines.durations.experiments import as_text

_EXPERIMENTS = ("baselines", "ablations", "horizons", "seasons")
_DAYS, _DAYS_A_FILE = 730, 10
# The paper's 2,411 outages in 233 counties, and the width of BERT's embeddings.
_OUTAGES_AN_AREA, _WIDTH = 2411 / 233, 768


def run(report: Report, scratch: Path) -> None:
    if data := real_data():
        skill(report, northwest.prepare(data, scratch), scratch / "northwest")
    study = simulated(233, scratch / "233")
    for model in ("xgboost", "hmn"):
        wall_s, _ = command(study, model)
        report.figure(
            f"233 simulated counties, 2 years, 8 layers: {model}", wall_s, "s", at_most=600
        )
    wall_s, peak = command(simulated(3000, scratch / "3000"), "xgboost")
    report.figure("3,000 simulated counties, 2 years, 8 layers: xgboost", wall_s, "s")
    report.figure("  peak memory", peak, "GiB", at_most=4)


def skill(report: Report, inputs: dict, to: Path) -> None:
    print("  Northwest: fitted to 2017, validated on 2018-19, tested on 2020-21.")
    print("  90 % intervals by weeks. Not comparable with the paper, whose data is different.")
    result = duration(**inputs, to=to, experiments=_EXPERIMENTS)
    for name, table in {"model": result.scores, **result.experiments}.items():
        print(f"{name}:\n{as_text(table)}")
    validation = result.experiments["baselines"].set_index("variant").filter(like="validation_")
    print(validation.dropna().round(4).to_string(), *result.notes, sep="\n")
    issued = result.scores.set_index("variant").loc["issued"]
    report.figure("Stage one: AUC over county climatology", issued["auc_gain"], at_least=0)
    gain = issued["average_precision_gain"]
    report.figure("Stage one: average precision over county climatology", gain, at_least=0)
    report.figure("Stage two: RPS below class frequencies", issued["rps_gain"], at_least=0)


def simulated(size: int, folder: Path) -> Path:
    """Files for `windthrow duration`: three weather fields, their forecast, lightning and posts."""
    count = round(size * _OUTAGES_AN_AREA)
    scene = Scene(size=size, days=_DAYS, count=count, network=True, text=True, width=_WIDTH)
    for name in ("weather", "forecast"):
        (folder / name).mkdir(parents=True)
        for day in range(0, _DAYS + 1, _DAYS_A_FILE):
            days = min(_DAYS_A_FILE, _DAYS - day) + (name == "forecast" and day == _DAYS)
            if days:
                part = scene.weather(day, days, forecast=name == "forecast")
                part.to_parquet(folder / name / f"{day:04d}.parquet", use_dictionary=["area"])
    for name in ("areas", "lines", "land_cover", "posts"):
        frame: pd.DataFrame = getattr(scene, name)
        frame.to_parquet(folder / f"{name}.parquet")
    outages(
        scene.outages.assign(customers=1), areas=scene.areas, unlisted="zero", to=folder / "log"
    )
    return folder


def command(folder: Path, model: str) -> tuple[float, float]:
    """The seconds and peak GiB of a fresh process, on two cores."""
    options = "--weather weather --forecast forecast --areas areas.parquet --lines lines.parquet"
    options += " --land-cover land_cover.parquet --posts posts.parquet --workers 2"
    return watched("duration", "log", *options.split(), "--model", model, "--to", model, cwd=folder)
