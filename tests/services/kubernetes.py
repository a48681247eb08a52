"""A Kubernetes control plane with the Dask operator. It has no node, so pods run as processes."""

import json
import re
import sys
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import requests
import yaml

from tests.services.processes import ROOT, AbsentError, Process, free_port, program, until

NAMESPACE = "windthrow"
# Each token with its user and group.
USERS = {
    "admin": "admin,1,system:masters",
    "user": "user,2,windthrow-users",
    "submitter": f"system:serviceaccount:{NAMESPACE}:windthrow-submitter,3",
    "pod": f"system:serviceaccount:{NAMESPACE}:windthrow,4",
}
_VERSIONS = {"DaskJob": "kubernetes.dask.org/v1", "CronJob": "batch/v1", "Deployment": "apps/v1"}
_VERSIONS |= {"NetworkPolicy": "networking.k8s.io/v1", "DaskCluster": "kubernetes.dask.org/v1"}


class ControlPlane:
    def __init__(self, folder, port):
        self.folder, self._url = folder, f"https://127.0.0.1:{port}"
        self._authority = str(folder / "certificates" / "apiserver.crt")
        self._session = requests.Session()
        self._session.trust_env = False

    def kubeconfig(self, user):
        cluster = {"server": self._url, "certificate-authority": self._authority}
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "tests",
            "clusters": [{"name": "tests", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": user}}],
            "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": user}}],
        }
        (file := self.folder / f"{user}.kubeconfig").write_text(json.dumps(content))
        return file

    def request(self, method, path, body=None, *, user="admin", **query):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {user}", "Content-Type": f"application/{kind}"}
        options = {"headers": headers, "params": query, "verify": self._authority, "timeout": 60}
        return self._session.request(method, self._url + path, json=body, **options)

    def path(self, kind, version=None, namespace=NAMESPACE):
        version = version or _VERSIONS.get(kind, "v1")
        plural = re.sub("y$", "ie", kind.lower()) + "s"
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"/{'api' if version == 'v1' else 'apis'}/{version}{scope}/{plural}"

    def create(self, manifest, **query):
        """Under strict validation, which refuses unknown fields."""
        path = self.path(
            manifest["kind"], manifest["apiVersion"], manifest["metadata"].get("namespace")
        )
        return self.request("POST", path, manifest, fieldValidation="Strict", **query)

    def get(self, kind, name):
        reply = self.request("GET", f"{self.path(kind)}/{name}")
        return reply.json() if reply.ok else None

    def pods(self, job):
        selector = f"dask.org/cluster-name={job}"
        return self.request("GET", self.path("Pod"), labelSelector=selector).json()["items"]

    def report(self, pod, **status):
        """What a kubelet would say."""
        path = f"{self.path('Pod')}/{pod}/status"
        self.request("PATCH", path, {"status": status}).raise_for_status()

    def is_ready(self, path="/readyz"):
        with suppress(OSError):
            return self.request("GET", path).ok
        return False


def _signing_key():
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption())


def _commands(folder, port):
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = [program("etcd"), f"--listen-client-urls={client}", f"--advertise-client-urls={client}"]
    etcd += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
    etcd += [f"--initial-cluster=default={peer}"]
    (folder / "key").write_bytes(_signing_key())
    (folder / "tokens").write_text("".join(f"{token},{who}\n" for token, who in USERS.items()))
    server = {
        "etcd-servers": client,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "cert-dir": folder / "certificates",
        "token-auth-file": folder / "tokens",
        "authorization-mode": "RBAC",
        "service-cluster-ip-range": "10.0.0.0/24",
        "service-account-issuer": "https://127.0.0.1",
        "service-account-key-file": folder / "key",
        "service-account-signing-key-file": folder / "key",
    }
    return etcd, [program("kube-apiserver"), *(f"--{key}={value}" for key, value in server.items())]


@contextmanager
def control_plane(folder):
    """With the operator's CRDs and deploy/namespace.yaml applied."""
    if (package := find_spec("dask_kubernetes")) is None:
        raise AbsentError("dask-kubernetes is absent: the test extra installs it")
    port = free_port()
    plane = ControlPlane(folder, port)
    with ExitStack() as stack:
        for name, command in zip(("etcd", "apiserver"), _commands(folder, port), strict=True):
            server = stack.enter_context(Process(command, folder / name))
        server.await_port(port)
        until(plane.is_ready, "the API server")
        files = [*Path(package.origin).parent.rglob("crds/*.yaml"), ROOT / "deploy/namespace.yaml"]
        for file in files:
            for manifest in filter(None, yaml.load_all(file.read_text(), yaml.CSafeLoader)):
                assert (reply := plane.create(manifest)).ok, reply.text
        until(lambda: plane.is_ready(plane.path("DaskJob")), "the CRDs")
        config = plane.kubeconfig("admin")
        controllers = [program("kube-controller-manager"), f"--kubeconfig={config}"]
        controllers += ["--controllers=deployment,replicaset,garbagecollector"]
        controllers += ["--leader-elect=false", "--secure-port=0"]
        controllers += [f"--flex-volume-plugin-dir={folder / 'plugins'}"]
        operator = [sys.executable, "-m", "kopf", "run", "--standalone", "--namespace", NAMESPACE]
        operator += ["-m", "dask_kubernetes.operator.controller"]
        stack.enter_context(Process(controllers, folder / "controllers"))
        stack.enter_context(Process(operator, folder / "operator", {"KUBECONFIG": str(config)}))
        yield plane


def run_pod(spec, folder, *, secrets, ports):
    """A pod's command with its environment, as a kubelet would start them, but on loopback.

    `ports` maps each fixed port to a free one.
    """
    [container] = spec["containers"]
    env = {}
    for source in container.get("envFrom", ()):
        env |= secrets[source["secretRef"]["name"]]

    def expanded(text):
        return re.sub(r"\$\$|\$\((\w+)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", text)

    def on_loopback(text):
        text = re.sub(r"[\w.-]+\.svc\.cluster\.local", "127.0.0.1", text)
        return re.sub(r"\d+$", lambda number: str(ports.get(number[0], number[0])), text)

    for variable in container["env"]:
        if "valueFrom" in variable:
            assert variable["valueFrom"]["fieldRef"]["fieldPath"] == "status.podIP"
        env[variable["name"]] = on_loopback(expanded(variable.get("value", "127.0.0.1")))
    return Process([on_loopback(expanded(part)) for part in container["command"]], folder, env)
