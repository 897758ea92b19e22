"""A real Kubernetes API server, which has no nodes and so runs no pod."""

import json
from contextlib import ExitStack, contextmanager
from functools import partial
from secrets import token_hex

import httpx

from tests.deploy.rendered import run
from tests.gateway.certificates import make_certificates
from tests.gateway.servers import Process, free_port, own_environment, program

CUSTOM = {
    "ServiceMonitor": ("monitoring.coreos.com", "v1"),
    "PrometheusRule": ("monitoring.coreos.com", "v1"),
    "ScaledObject": ("keda.sh", "v1alpha1"),
}


def definition(kind, group, version):
    """It takes any content: the operators' own schemas are not at hand."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@contextmanager
def api_server(folder):
    """Gives a function that runs a client program against it."""
    token = token_hex()
    files, port = make_certificates(folder), free_port()
    store, peer, url = *(f"http://127.0.0.1:{free_port()}" for _ in range(2)), f"https://127.0.0.1:{port}"
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    etcd = [
        *(program("etcd"), f"--data-dir={folder / 'etcd'}", f"--listen-peer-urls={peer}"),
        *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
    ]
    server = [
        *(program("kube-apiserver"), f"--etcd-servers={store}", f"--secure-port={port}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *(f"--tls-cert-file={files['tls_cert']}", f"--tls-private-key-file={files['tls_key']}"),
        *(f"--token-auth-file={folder / 'tokens.csv'}", "--authorization-mode=RBAC"),
        f"--service-account-key-file={files['tls_cert']}",
        f"--service-account-signing-key-file={files['tls_key']}",
        *(
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/24",
        ),
    ]
    env = own_environment(KUBECONFIG=folder / "config", HOME=folder)
    client = partial(run, env=env)
    with ExitStack() as stack:
        http = stack.enter_context(
            httpx.Client(headers={"authorization": f"Bearer {token}"}, verify=False, trust_env=False)
        )
        for name, command, probe in (("etcd", etcd, f"{store}/health"), ("server", server, f"{url}/readyz")):
            process = Process(command, folder / f"{name}.log", lambda probe=probe: http.get(probe).is_success)
            stack.callback(process.kill)
            process.start().ready()
        for arguments in (
            ("set-cluster", "test", f"--server={url}", f"--certificate-authority={files['tls_ca']}"),
            ("set-credentials", "test", f"--token={token}"),
            ("set-context", "test", "--cluster=test", "--user=test"),
            ("use-context", "test"),
        ):
            client("kubectl", "config", *arguments)
        for kind, names in CUSTOM.items():
            client("kubectl", "create", "--filename=-", input=json.dumps(definition(kind, *names)))
        client("kubectl", "wait", "--for=condition=Established", "crd", "--all")
        yield client


class Namespace:
    def __init__(self, cluster, name):
        self._cluster, self._name = cluster, name

    def create(self):
        self.kubectl("create", "namespace", self._name)
        self.kubectl("label", "namespace", self._name, "pod-security.kubernetes.io/warn=restricted")
        return self

    def kubectl(self, *arguments):
        return self._cluster("kubectl", "--namespace", self._name, *arguments)

    def helm(self, *arguments):
        warned = self._cluster("helm", "--namespace", self._name, *arguments).stderr
        assert warned == "", warned

    def get(self, kinds):
        found = self.kubectl("get", kinds, "--selector=app.kubernetes.io/name=foveola", "--output=json")
        return {
            one["metadata"]["name"].removeprefix("foveola-"): one for one in json.loads(found.stdout)["items"]
        }

    def secrets(self):
        return {name: one["data"] for name, one in self.get("secrets").items()}

    def pods(self):
        return {name: one["spec"]["template"] for name, one in self.get("deployments,statefulsets").items()}
