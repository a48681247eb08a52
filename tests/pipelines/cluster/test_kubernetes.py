"""Jobs on a real API server with the real operator. Pods run as local processes."""

import threading
from contextlib import ExitStack

import pytest

from tests.services.jobs import IMAGE, demo_study, pod_specs, small_study
from tests.services.kubernetes import NAMESPACE, run_pod
from tests.services.processes import free_port, until
from windthrow import pipelines
from windthrow.pipelines.cluster import submission

pytestmark = pytest.mark.slow


def as_pod(spec):
    metadata = {"name": "trial", "namespace": NAMESPACE}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def state(plane, name):
    return (plane.get("DaskJob", name) or {}).get("status", {}).get("jobStatus")


def started(plane, name, count):
    until(lambda: len(plane.pods(name)) == count and state(plane, name) == "ClusterCreated", "pods")
    return sorted(plane.pods(name), key=lambda pod: pod["metadata"]["name"])


@pytest.mark.parametrize("schedule", [None, "0 6 * * *"])
def test_every_manifest_and_pod_passes_strict_validation(plane, bucket, schedule):
    options = {"secrets": "keys", "tolerate": ["a.b/spot=true", "spot"], "schedule": schedule}
    made = pipelines.submit(small_study(bucket), image=IMAGE, apply=False, **options).manifests
    pods = [as_pod(spec) for spec in pod_specs(made[-1]).values()]
    for manifest in (*made, *pods):
        reply = plane.create(manifest, dryRun="All")
        assert reply.ok, reply.text
        assert "Warning" not in reply.headers
    # The server does check: an unknown field, and a pod that the namespace's level forbids.
    assert not plane.create(made[-1] | {"spec": made[-1]["spec"] | {"x": 1}}, dryRun="All").ok
    del pods[0]["spec"]["securityContext"]
    assert "PodSecurity" in plane.create(pods[0], dryRun="All").text


def test_accounts_have_no_rights_beyond_their_work(plane):
    for user in ("pod", "submitter", "user"):
        assert plane.request("GET", plane.path("Secret"), user=user).status_code == 403
        assert plane.request("POST", plane.path("Pod"), as_pod({}), user=user).status_code == 403
    assert plane.request("GET", f"{plane.path('DaskJob')}/any", user="pod").status_code == 403


def test_the_operators_pods_finish_the_demo_on_s3(plane, s3, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(submission, "POLL_S", 0.5)
    study, ports, logs = demo_study(s3.folder()), {"8786": free_port(), "8787": free_port()}, []

    def kubelet():
        try:
            with ExitStack() as stack:
                running = {}
                for pod in started(plane, "demo", 4):
                    name = pod["metadata"]["name"]
                    process = run_pod(
                        pod["spec"], tmp_path / name, secrets={"keys": s3.env}, ports=ports
                    )
                    running[name] = stack.enter_context(process)
                plane.report("demo-runner", phase="Running")
                logs.extend([running["demo-runner"].wait(600), running["demo-runner"].log])
        finally:
            plane.report("demo-runner", phase="Succeeded" if logs[:1] == [0] else "Failed")

    (node := threading.Thread(target=kubelet)).start()
    options = ["--name", "demo", "--workers", 2, "--worker-cpus", 1, "--secret", "keys", "--follow"]
    code, text = cli(
        "submit", study, "--image", IMAGE, *options, "--kubeconfig", plane.kubeconfig("user")
    )
    node.join()
    assert code == 0, (text, logs)
    assert "demo: Running." in text
    assert "demo: Successful. The run of" in text
    assert "Z INFO storms: finished after" in logs[1]
    assert s3.env["AWS_SECRET_ACCESS_KEY"] not in logs[1] + text + str(plane.get("DaskJob", "demo"))
    assert plane.get("NetworkPolicy", "demo")
    until(lambda: len(plane.pods("demo")) == 1, "the cluster's removal")
    assert set(pipelines.status(study)["state"]) == {"finished"}
    runs = pipelines.runs(study).set_index("stage")
    assert runs.loc["storms", "read_bytes"] > runs.loc["weather", "written_bytes"] / 2 > 0


def test_a_running_job_is_left_alone_and_a_failed_one_is_replaced(plane, bucket, cli, monkeypatch):
    monkeypatch.setattr(submission, "POLL_S", 0.2)
    command = ["submit", small_study(bucket), "--image", IMAGE, "--name", "again"]
    command += ["--kubeconfig", plane.kubeconfig("user"), "--context", "tests"]
    assert cli(*command)[0] == 0
    first = started(plane, "again", 3)[1]["metadata"]
    assert "has not ended" in cli(*command)[1]
    plane.report("again-runner", phase="Failed")
    until(lambda: state(plane, "again") == "Failed", "the failure")

    def fail_the_next_runner():
        until(lambda: state(plane, "again") == "ClusterCreated", "the second job")
        assert plane.get("Pod", first["name"])["metadata"]["uid"] != first["uid"]
        ended = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
        plane.report(
            "again-runner", phase="Failed", containerStatuses=[{"name": "runner", "state": ended}]
        )

    (node := threading.Thread(target=fail_the_next_runner)).start()
    code, text = cli(*command, "--follow")
    node.join()
    assert code == 1
    assert "again: Failed. OOMKilled" in text


def test_a_schedule_starts_its_job_unless_the_last_still_runs(plane, bucket, tmp_path):
    options = {"image": IMAGE, "name": "nightly", "kubeconfig": plane.kubeconfig("user")}
    for schedule in ("@daily", "0 6 * * *"):
        pipelines.submit(small_study(bucket), schedule=schedule, **options)
    cron = plane.get("CronJob", "nightly")
    assert (cron["spec"]["schedule"], state(plane, "nightly")) == ("0 6 * * *", None)
    pod = pod_specs(cron)["start"]
    account = {"name": "KUBECONFIG", "value": str(plane.kubeconfig("submitter"))}
    pod["containers"][0]["env"].append(account)
    for outcome in ("started", "skipped"):
        with run_pod(pod, tmp_path / outcome, secrets={}, ports={}) as process:
            assert process.wait(120) == 0, process.log
        assert outcome in process.log
        started(plane, "nightly", 3)


def test_a_cluster_that_refuses_is_explained(plane, bucket, cli):
    command = ["submit", small_study(bucket), "--image", IMAGE, "--kubeconfig"]
    admin = plane.kubeconfig("admin")
    assert "your rights in the namespace" in cli(*command, plane.kubeconfig("pod"))[1]
    assert "deploy/namespace.yaml" in cli(*command, admin, "--namespace", "absent")[1]
    assert "No such context" in cli(*command, admin, "--context", "absent")[1]
    assert "is not windthrow's" in cli(*command, admin, "--name", "deny-ingress")[1]
