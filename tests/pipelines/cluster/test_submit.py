"""What `submit` makes and refuses, without a cluster."""

import json
import re
import tomllib

import pandas as pd
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.services.jobs import IMAGE, pod_specs, small_study, variables
from tests.services.processes import ROOT
from windthrow.engine.errors import InputError
from windthrow.pipelines import submit
from windthrow.pipelines.cluster.attachment import portable
from windthrow.pipelines.cluster.sizing import size_for
from windthrow.pipelines.durations.section import DurationSection
from windthrow.pipelines.study.file import read_study
from windthrow.storage.location import Location


@pytest.fixture
def study(bucket):
    return small_study(bucket)


def test_the_printed_job_has_what_was_asked_for(cli, study):
    options = ["--name", "winter", "--namespace", "storms", "--service-account", "reader"]
    options += ["--workers", 7, "--worker-cpus", 3, "--worker-memory-gib", 5.5]
    options += ["--runner-memory-gib", 9, "--secret", "keys", "--secret", "more"]
    options += ["--tolerate", "cloud.google.com/gke-spot=true", "--tolerate", "spot"]
    code, text = cli("submit", study, "--image", IMAGE, "--print", *options)
    assert code == 0, text
    policy, job = yaml.safe_load_all(text)
    assert (job["metadata"]["name"], job["metadata"]["namespace"]) == ("winter", "storms")
    own = {"matchLabels": {"dask.org/cluster-name": "winter"}}
    assert policy["spec"]["podSelector"] == own
    assert policy["spec"]["ingress"] == [{"from": [{"podSelector": own}]}]
    cluster, pods = job["spec"]["cluster"]["spec"], pod_specs(job)
    assert cluster["worker"]["replicas"] == 7
    assert cluster["scheduler"]["service"]["type"] == "ClusterIP"
    assert {pod["serviceAccountName"] for pod in pods.values()} == {"reader"}
    containers = {role: pod["containers"][0] for role, pod in pods.items()}
    assert {container["image"] for container in containers.values()} == {IMAGE}
    assert containers["worker"]["resources"]["limits"] == {"cpu": "3", "memory": "5632Mi"}
    assert containers["runner"]["resources"]["requests"]["memory"] == "9216Mi"
    secrets = [{"secretRef": {"name": name}} for name in ("keys", "more")]
    assert containers["worker"]["envFrom"] == containers["runner"]["envFrom"] == secrets
    assert "envFrom" not in containers["scheduler"]
    assert [role for role, pod in pods.items() if "tolerations" in pod] == ["worker"]
    assert pods["worker"]["tolerations"] == [
        {"key": "cloud.google.com/gke-spot", "operator": "Equal", "value": "true"},
        {"key": "spot", "operator": "Exists"},
    ]
    assert pods["runner"]["restartPolicy"] == "Never"


def test_the_attached_study_is_the_same_study_and_its_text_stays_text(study):
    file = Location.of(study)
    file.write(
        "title = \"$(AWS_SECRET_ACCESS_KEY) $$ 'ø'\"\nend = 2030-01-01\n".encode() + file.read()
    )
    for schedule in (None, "@daily"):
        job = submit(study, image=IMAGE, apply=False, schedule=schedule).manifests[-1]
        if schedule:
            assert job["spec"]["schedule"] == schedule
            text = variables(pod_specs(job)["start"])["WINDTHROW_JOB"]
            assert "$" not in text
            job = json.loads(text)
        text = variables(pod_specs(job)["runner"])["WINDTHROW_STUDY"]
        assert "$" not in text
        assert read_study(json.loads(text)) == read_study(study)


def test_studies_of_one_file_name_get_jobs_of_their_own(bucket):
    studies = [small_study(f"{bucket}/{folder}") for folder in "aab"]
    first, again, other = (submit(study, image=IMAGE, apply=False).name for study in studies)
    assert first == again != other


def test_workers_and_memory_follow_the_plan():
    def sized(tasks, done, task_gib, **given):
        columns = {"tasks": [tasks, None], "done": [done, 0]}
        plan = pd.DataFrame(columns | {"task_memory_bytes": [task_gib << 30, None]}, dtype="Int64")
        unset = dict.fromkeys(["workers", "worker_memory_gib", "runner_memory_gib"])
        return size_for(plan, worker_cpus=2, **unset | given)

    small, large = sized(100, 0, 0), sized(90_000, 0, 1)
    assert (sized(90_000, 90_000, 1).workers, small.workers, large.workers) == (1, 4, 16)
    assert large.worker_memory_gib - small.worker_memory_gib >= large.threads
    assert large.runner_memory_gib > small.runner_memory_gib
    with pytest.raises(InputError, match=r"need about 8\.0 GiB, and it is to have 3 GiB"):
        sized(10, 0, 1, worker_memory_gib=3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"output": "results"}, "local paths.*results"),
        ({"output": "file:///data/results"}, "local paths.*/data/results"),
        ({"storms": {"static": {"forest": "~/forest.tif"}}}, r"local paths.*forest\.tif"),
        ({"weather": {"files": ["s3://b/a.nc", "/data/b.nc"]}}, r"can see: /data/b\.nc"),
        ({"weather": {"files": "https://127.0.0.1/a.nc?token=hunter2"}}, "may be a credential"),
        ({"output": "s3://me:hunter2@b/results"}, "may be a credential"),
        ({"title": "x" * 200_000}, "120,000 at most"),
    ],
)
def test_a_study_that_cannot_travel_is_refused(study, change, message):
    with pytest.raises(InputError, match=message) as refusal:
        submit(read_study(study).settings | change, image=IMAGE, apply=False)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--image", "windthrow:99.0.0"], "is tagged 99.0.0, and this is windthrow"),
        (["--image", "two words"], "The image 'two words' is not valid"),
        (["--name", "Winter_2020"], "The name 'Winter_2020' is not valid"),
        (["--name", "a" * 53], "at most 52"),
        (["--namespace", "a\nb"], "The namespace"),
        (["--tolerate", "a b"], "KEY or KEY=VALUE"),
        (["--schedule", "daily"], "five cron fields"),
        (["--secret", "KEY=hunter2"], "the name of a Kubernetes Secret"),
        (["--workers", 0], "workers cannot be 0"),
        (["--follow"], "Only a job that starts now"),
    ],
)
def test_a_bad_option_is_refused(cli, study, options, message):
    code, text = cli("submit", study, "--image", IMAGE, "--print", *options)
    assert (code, "hunter2" in text) == (1, False)
    assert message in text


def test_an_encoder_in_a_folder_starts_at_the_study_and_cannot_travel(tmp_path):
    (tmp_path / "bert").mkdir()
    encoders = {"reddit": "bert", "twitter": "vinai/bertweet-base"}
    section = DurationSection.model_validate({"encoders": encoders}, context={"folder": tmp_path})
    assert section.encoders == encoders | {"reddit": f"{tmp_path}/bert"}
    with pytest.raises(InputError, match=r"can see: \S*/bert\. Copy"):
        portable(section)


def test_the_runner_refuses_another_version_than_the_one_submitted(cli, monkeypatch):
    monkeypatch.setenv("WINDTHROW_VERSION", "99.0.0")
    code, text = cli("job", "run")
    assert code == 1
    assert "submitted with windthrow 99.0.0, and its image has" in text


def test_the_image_pins_every_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = re.search(r"ARG EXTRAS=(.*)", (ROOT / "deploy/Dockerfile").read_text())[1].split(",")
    pins = dict(re.findall(r"(?m)^(\S+)==(\S+)", (ROOT / "deploy/constraints.txt").read_text()))
    optional = [line for extra in extras for line in project["optional-dependencies"][extra]]
    for needed in map(Requirement, project["dependencies"] + optional):
        if needed.marker is None or needed.marker.evaluate({"sys_platform": "linux"}):
            assert pins[canonicalize_name(needed.name)] in needed.specifier


def test_the_example_study_can_travel():
    from windthrow.pipelines.cluster.attachment import portable

    assert portable(read_study(ROOT / "deploy/study.toml"))["weather"]["source"] == "arco"
