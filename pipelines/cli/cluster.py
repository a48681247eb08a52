"""Commands: submit, and those that its pods run."""

import logging
from typing import Annotated

from typer import Argument, Option

from windthrow import pipelines
from windthrow.pipelines.cli.app import app, group
from windthrow.pipelines.runtime.progress import logging_to_stderr

job = group("What the pods of a submitted job run.")
app.add_typer(job, name="job", hidden=True)


@app.command()
def submit(
    study: Annotated[str, Argument(metavar="STUDY.toml", help="A study whose paths are URLs.")],
    image: Annotated[str, Option(metavar="NAME", help="The image built from deploy/Dockerfile.")],
    name: Annotated[
        str | None, Option(metavar="JOB", help="Default: from the study's file and output.")
    ] = None,
    namespace: Annotated[str, Option(metavar="NAME", help="Where the job runs.")] = "windthrow",
    workers: Annotated[
        int | None, Option(metavar="N", help="Worker pods. Default: from the plan, 16 at most.")
    ] = None,
    worker_cpus: Annotated[int, Option(metavar="N", help="CPUs of each worker.")] = 2,
    worker_memory_gib: Annotated[
        float | None, Option(metavar="GIB", help="Default: from the plan.")
    ] = None,
    runner_memory_gib: Annotated[
        float | None, Option(metavar="GIB", help="Default: from the plan.")
    ] = None,
    secret: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A Secret whose keys become environment variables."),
    ] = None,
    service_account: Annotated[
        str, Option(metavar="NAME", help="The pods' account.")
    ] = "windthrow",
    tolerate: Annotated[
        list[str] | None,
        Option(metavar="KEY[=VALUE]", help="A taint that workers tolerate, as of spot nodes."),
    ] = None,
    schedule: Annotated[
        str | None, Option(metavar="CRON", help="Run at these times, in UTC, instead of now.")
    ] = None,
    print_only: Annotated[
        bool, Option("--print", help="Print the manifests, and apply nothing.")
    ] = False,
    follow: Annotated[bool, Option("--follow", help="Wait for the job; fail if it does.")] = False,
    kubeconfig: Annotated[str | None, Option(metavar="FILE", help="Default: kubectl's.")] = None,
    context: Annotated[str | None, Option(metavar="NAME", help="Default: kubectl's.")] = None,
) -> None:
    """Run a study on Kubernetes, through the Dask operator."""
    submission = pipelines.submit(
        study,
        image=image,
        name=name,
        namespace=namespace,
        workers=workers,
        worker_cpus=worker_cpus,
        worker_memory_gib=worker_memory_gib,
        runner_memory_gib=runner_memory_gib,
        secrets=secret or (),
        service_account=service_account,
        tolerate=tolerate or (),
        schedule=schedule,
        apply=not print_only,
        follow=follow,
        kubeconfig=kubeconfig,
        context=context,
    )
    if print_only:
        print(submission.to_yaml(), end="")


@job.command("run")
def run_job() -> None:
    """Run the attached study."""
    from windthrow.pipelines.cluster.pods import run_attached

    with logging_to_stderr(logging.getLogger("windthrow")):
        run_attached()


@job.command("start")
def start_job() -> None:
    """Start the attached job."""
    from windthrow.pipelines.cluster.pods import start_attached

    with logging_to_stderr(logging.getLogger("windthrow")):
        start_attached()
