"""What the chart and the compose file render, as containers in one form."""

import json
import re
import shutil
import subprocess
from base64 import b64decode
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from foveola.cli.serve import Name
from tests.gateway.servers import own_environment, program

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "foveola"
GPU = ("--values", CHART / "values-gpu.yaml")
PRODUCTION = ("--values", Path(__file__).with_name("production.yaml"))
OPERATORS = ("--api-versions", "monitoring.coreos.com/v1")
SERVICES = {str(name) for name in Name}


@dataclass
class Container:
    command: list
    env: dict
    probe: list | str  # a command, or a URL
    hosts: set  # the names that lead to it
    folders: set = field(default_factory=set)  # where it can write
    files: dict = field(default_factory=dict)  # text, by path


def run(name, *arguments, check=True, **options):
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0 or not check, (done.stdout + done.stderr)[-5000:]
    return done


def template(*options, check=True):
    command = ("template", "eye", CHART, "--namespace", "oct", "--kube-version", "1.34.0")
    return run("helm", *command, *options, check=check)


def render(*options):
    """By kind, and then by name without the release's."""
    objects = {}
    for one in filter(None, yaml.safe_load_all(template(*options).stdout)):
        objects.setdefault(one["kind"], {})[one["metadata"]["name"].removeprefix("eye-foveola-")] = one
    return objects


def pods(objects):
    workloads = objects["Deployment"] | objects.get("StatefulSet", {})
    return {name: one["spec"]["template"] for name, one in workloads.items()}


def selected(objects, labels):
    return {
        name for name, pod in pods(objects).items() if labels.items() <= pod["metadata"]["labels"].items()
    }


def chart_containers(objects, **own_secrets):
    data = {one["metadata"]["name"]: one["data"] for one in objects["ConfigMap"].values()} | own_secrets
    for one in objects["Secret"].values():
        data[one["metadata"]["name"]] = {key: b64decode(value).decode() for key, value in one["data"].items()}
    containers = {name: _of_pod(name, pod["spec"], data) for name, pod in pods(objects).items()}
    for service in objects["Service"].values():
        (name,) = selected(objects, service["spec"]["selector"])
        containers[name].hosts.add("{name}.{namespace}.svc.cluster.local".format(**service["metadata"]))
    return containers


def _of_pod(name, pod, data):
    (spec,), env = pod["containers"], {}
    for source in spec.get("envFrom", ()):
        env |= data[source["secretRef"]["name"]]
    for variable in spec["env"]:
        if "value" in variable:  # only an earlier variable can be named
            env[variable["name"]] = re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], variable["value"])
        else:
            source = variable["valueFrom"]["secretKeyRef"]
            env[variable["name"]] = data[source["name"]][source["key"]]
    if get := spec["readinessProbe"].get("httpGet"):
        port = {one["name"]: one["containerPort"] for one in spec["ports"]}.get(get["port"], get["port"])
        probe = f"{get['scheme'].lower()}://127.0.0.1:{port}{get['path']}"
    else:
        probe = spec["readinessProbe"]["exec"]["command"]
    entrypoint = spec.get("command", ["foveola"] * (name in SERVICES))
    container = Container([*entrypoint, *spec.get("args", ())], env, probe, set())
    volumes = {one["name"]: one for one in pod["volumes"]}
    for mount in spec["volumeMounts"]:
        volume = volumes.get(mount["name"], {})
        if source := volume.get("secret", {}).get("secretName") or volume.get("configMap", {}).get("name"):
            container.files |= {f"{mount['mountPath']}/{key}": text for key, text in data[source].items()}
        else:
            container.folders.add(mount["mountPath"])
    return container


def clone(folder):
    """As much of a fresh clone as compose reads."""
    for name in ("deploy", "helm"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("private"))
    for name in ("docker-compose.yml", "Makefile"):
        shutil.copy(ROOT / name, folder)
    return folder


def compose_config(folder):
    arguments = ("config", "--format", "json")
    return json.loads(run("docker-compose", *arguments, cwd=folder, env=own_environment()).stdout)


def dry_compose(folder):
    """A command in place of compose, which only writes the configuration to the file `config`."""
    options = '$(echo "$@" | sed -E "s/(build|up |down).*//")'
    (folder / "compose.sh").write_text(f"{program('docker-compose')} {options} config --format json > config")
    return "sh compose.sh"


def made_config(folder, target):
    """What `make` would start in a new clone."""
    run("make", target, f"COMPOSE={dry_compose(clone(folder))}", cwd=folder, env=own_environment())
    return json.loads((folder / "config").read_text())


def compose_containers(config):
    containers = {}
    for name, service in config["services"].items():
        entrypoint = service.get("entrypoint") or ["foveola"] * (name in SERVICES)
        containers[name] = container = Container(
            [*entrypoint, *(service.get("command") or ())],
            service.get("environment", {}),
            service["healthcheck"]["test"][1:],
            {name},
            {one.partition(":")[0] for one in service.get("tmpfs", ())},
        )
        for secret in service.get("secrets", ()):
            container.files[secret["target"]] = Path(config["secrets"][secret["source"]]["file"]).read_text()
        for volume in service["volumes"]:
            if volume["type"] == "volume":
                container.folders.add(volume["target"])
            elif (source := Path(volume["source"])).is_dir():
                container.files |= {
                    f"{volume['target']}/{one.name}": one.read_text() for one in source.iterdir()
                }
            else:
                container.files[volume["target"]] = source.read_text()
    return containers
