"""Commands: demo, run, plan and status."""

from typing import Annotated

from typer import Argument

from windthrow import pipelines
from windthrow.pipelines.cli import options
from windthrow.pipelines.cli.app import app

StudyFile = Annotated[str, Argument(metavar="STUDY.toml", help="The study file.")]


@app.command()
def demo(
    folder: Annotated[
        str, Argument(metavar="[DIR]", help="A new or empty folder.")
    ] = "windthrow-demo",
    workers: options.Workers = None,
    scheduler: options.SchedulerAddress = None,
) -> None:
    """Run a small simulated study, and leave its file to copy."""
    pipelines.demo(folder, workers=workers, scheduler=scheduler)


@app.command()
def run(
    study: StudyFile, workers: options.Workers = None, scheduler: options.SchedulerAddress = None
) -> None:
    """Do every stage of a study that is out of date."""
    pipelines.run(study, workers=workers, scheduler=scheduler)


@app.command()
def plan(
    study: StudyFile, workers: options.Workers = None, scheduler: options.SchedulerAddress = None
) -> None:
    """Show what `run` would do, and check that it fits."""
    from windthrow.pipelines.study.text import as_text

    print(as_text(pipelines.plan(study, workers=workers, scheduler=scheduler)))


@app.command()
def status(study: StudyFile) -> None:
    """Show what a study's output folder holds."""
    from windthrow.pipelines.study.history import last_run
    from windthrow.pipelines.study.text import as_text

    print(as_text(pipelines.status(study)))
    if line := last_run(study):
        print(line)
