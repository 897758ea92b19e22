"""The manual's commands for compose and Kubernetes, as they are written, with no container engine."""

import json
import shlex
from base64 import b64decode

import pytest

from tests.deploy.cluster import Namespace
from tests.deploy.rendered import ROOT, SERVICES, clone, compose_config, dry_compose, run
from tests.gateway.servers import own_environment, program
from tests.manual import blocks, deployment_commands

NOT_RUN = {
    "make image": "builds with a container engine; test_image.py does so in the soak",
    "docker compose ": "acts on containers; its options and the services that it names are checked",
    "sudo install -d": "changes the machine",
    "kubectl exec ": "needs a running pod",
    "kubectl edit pvc": "needs a bound volume, and a person at the editor",
}
TO_RUN = [line for line in deployment_commands() if not line.startswith(tuple(NOT_RUN))]
ON_KUBERNETES = [line for line in TO_RUN if line.startswith(("helm ", "kubectl "))]
ON_COMPOSE = [line for line in TO_RUN if line.startswith(("make up", "make down", "rm deploy/private/"))]
OVERRIDE, PRODUCTION = blocks("deployment.md", "yaml")


def test_every_command_is_run_or_has_its_reason():
    assert sorted(TO_RUN) == sorted(ON_KUBERNETES + ON_COMPOSE)
    assert all(any(line.startswith(start) for line in deployment_commands()) for start in NOT_RUN)


def test_the_commands_on_kubernetes(cluster, tmp_path):
    program("helm")
    space, waiting = Namespace(cluster, "foveola"), list(ON_KUBERNETES)
    (tmp_path / "helm").symlink_to(ROOT / "helm")
    (tmp_path / "YOURS").write_text(f"{PRODUCTION}image: {{repository: hospital/foveola}}\n")

    def shell(line):
        return cluster("sh", "-ec", f"REPOSITORY=hospital/foveola; {line}", cwd=tmp_path).stdout

    def do(part):
        (line,) = (line for line in waiting if part in line)
        waiting.remove(line)
        return shell(line)

    def replaced_by(part):
        before = space.pods()
        do(part)
        return {name for name, pod in space.pods().items() if pod != before[name]}

    notes = do("helm install")
    cluster("kubectl", "config", "set-context", "--current", "--namespace=foveola")
    secrets, pods = space.secrets(), space.pods()
    assert pods["model"]["spec"]["containers"][0]["image"] == "hospital/foveola:0.3.0-cpu"
    token, _ = (shell(line) for line in notes.splitlines() if " get secret " in line)
    assert token.encode() == b64decode(secrets["passwords"]["apiToken"])
    assert (tmp_path / "ca.crt").read_bytes() == b64decode(secrets["tls"]["ca.crt"])

    do("--values YOURS")
    assert (space.pods().keys(), len(space.get("ingresses"))) == (SERVICES, 1)
    do("helm rollback")
    assert (space.secrets(), space.pods()) == (secrets, pods)

    pod = {"apiVersion": "v1", "kind": "Pod", **pods["model"]}  # as a controller would make it
    pod["metadata"]["name"] = "one-model"
    cluster("kubectl", "create", "--filename=-", input=json.dumps(pod))
    assert "one-model" in do("kubectl get pods")
    do("kubectl logs")  # it fails if it finds no pod
    assert replaced_by("restart deployment/foveola-model") == {"model"}
    # kubectl refuses a second restart within the second that the first one noted.
    noted = "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt"
    forget = json.dumps([{"op": "remove", "path": noted}])
    space.kubectl("patch", "deployment/foveola-model", "--type=json", "--patch", forget)
    assert replaced_by("restart deployment,statefulset") == pods.keys()
    do("delete secret foveola-tls")
    assert replaced_by("--reuse-values") == pods.keys()

    for line in [line for line in waiting if "uninstall" not in line]:
        do(line)
    secrets = space.secrets()
    do("helm uninstall")
    assert (space.pods(), space.secrets(), waiting) == ({}, secrets, [])


@pytest.fixture
def folder(tmp_path):
    """A clone that has been up, with the manual's override."""
    run(clone(tmp_path) / "deploy" / "secrets.sh")
    (tmp_path / "docker-compose.override.yml").write_text(OVERRIDE)
    return tmp_path


@pytest.mark.parametrize("line", ON_COMPOSE)
def test_make_gets_as_far_as_the_engine(folder, line):
    passwords, certificate = ((folder / name).read_text() for name in (".env", "deploy/private/tls.crt"))
    run("sh", "-ec", line, cwd=folder, env=own_environment(COMPOSE=dry_compose(folder)))
    gateway = json.loads((folder / "config").read_text())["services"]["gateway"]
    assert [port.get("host_ip") for port in gateway["ports"]] == ["127.0.0.1", None]
    assert gateway["environment"]["FOVEOLA_DICOM_TLS_CERT"] == "/dicom/tls.crt"
    assert (folder / ".env").read_text() == passwords
    assert ((folder / "deploy/private/tls.crt").read_text() != certificate) == line.startswith("rm ")


def test_compose_knows_the_options_and_the_services(folder):
    services = compose_config(folder)["services"]
    for line in (line for line in deployment_commands() if line.startswith("docker compose ")):
        verb, *words = shlex.split(line)[2:]
        usage = run("docker-compose", verb, "--help").stdout
        assert f"compose {verb} " in usage, line
        assert all(f"{word} " in usage for word in words if word.startswith("--")), line
        names = [word for word in words if word.isalnum()]
        assert set(names[:1] if verb in ("run", "exec") else names) <= services.keys(), line
