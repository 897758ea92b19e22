"""The chart on a real Kubernetes API server, which has no nodes and so runs no pod."""

import json
import shutil

import pytest

from tests.deploy.cluster import Namespace
from tests.deploy.rendered import CHART, GPU, PRODUCTION, SERVICES


def test_the_server_does_warn_of_a_pod_that_is_not_restricted(cluster):
    space = Namespace(cluster, "control").create()
    assert "violate PodSecurity" in space.kubectl("create", "deployment", "plain", "--image=plain").stderr


@pytest.mark.parametrize(("name", "values"), [("trial", ()), ("gpu", GPU), ("production", PRODUCTION)])
def test_the_chart_installs_upgrades_and_rolls_back_with_no_warning(cluster, name, values):
    space = Namespace(cluster, name).create()
    space.helm("install", "foveola", CHART, *values)
    secrets, pods = space.secrets(), space.pods()
    assert pods.keys() >= SERVICES
    assert all(space.get(kind) for kind in ("servicemonitors", "prometheusrules"))

    space.helm("upgrade", "foveola", CHART, "--reuse-values", "--set", "image.tag=next")
    upgraded = space.pods()
    assert {one for one in pods if upgraded[one] != pods[one]} == SERVICES
    assert all(":next-" in upgraded[one]["spec"]["containers"][0]["image"] for one in SERVICES)
    assert space.secrets() == secrets

    space.helm("rollback", "foveola", "1")
    assert (space.secrets(), space.pods()) == (secrets, pods)


def test_certificates_can_be_renewed_and_passwords_outlive_the_release(cluster):
    space = Namespace(cluster, "renewal").create()
    space.helm("install", "foveola", CHART)
    secrets, pods = space.secrets(), space.pods()
    space.kubectl("delete", "secret", "foveola-tls")
    space.helm("upgrade", "foveola", CHART)
    renewed = space.pods()
    assert space.secrets()["tls"] != secrets["tls"]
    assert all(renewed[one] != pods[one] for one in pods)
    space.helm("uninstall", "foveola")
    space.helm("install", "foveola", CHART)
    assert space.secrets()["passwords"] == secrets["passwords"]

    space.kubectl("patch", "secret", "foveola-passwords", '--patch={"data": {"apiToken": null}}')
    space.helm("upgrade", "foveola", CHART)
    passwords = space.secrets()["passwords"]
    assert [key for key in secrets["passwords"] if passwords[key] != secrets["passwords"][key]] == [
        "apiToken"
    ]


@pytest.mark.parametrize("external", ["databaseSecret=database", "store=s3://scans"])
def test_an_upgrade_that_forgets_an_external_server_is_refused(cluster, external):
    name = external.partition("=")[0].lower()
    space = Namespace(cluster, name).create()
    space.helm("install", "foveola", CHART, "--set", f"external.{external}")
    pods = space.pods()
    done = cluster("helm", "-n", name, "upgrade", "foveola", CHART, "--set", "image.tag=next", check=False)
    assert (done.returncode, "`external` again" in done.stderr, space.pods()) == (1, True, pods)


def test_a_rollback_brings_back_neither_a_replaced_token_nor_a_replaced_key(cluster):
    space = Namespace(cluster, "rollback").create()
    space.helm("install", "foveola", CHART)
    first = space.secrets()
    space.kubectl("patch", "secret", "foveola-passwords", '--patch={"data": {"apiToken": null}}')
    space.kubectl("delete", "secret", "foveola-tls")
    space.helm("upgrade", "foveola", CHART)
    replaced = space.get("secrets")
    assert all(replaced[name]["data"] != first[name] for name in ("passwords", "tls"))
    space.helm("upgrade", "foveola", CHART)
    for revision in "12":
        space.helm("rollback", "foveola", revision)
        assert space.get("secrets") == replaced  # with their UIDs: not even deleted for a moment


def test_secrets_that_a_revision_holds_are_kept_by_an_upgrade_and_a_rollback(cluster, tmp_path):
    """As the chart's first version left them."""
    earlier = shutil.copytree(CHART, tmp_path / "foveola")
    (earlier / "templates" / "secrets.yaml").write_text(
        "".join(
            f"""
---
apiVersion: v1
kind: Secret
type: {kind}
metadata:
  {{{{- include "foveola.metadata" (list . "{name}") | nindent 2 }}}}
  annotations: {{{annotations}}}
data: {json.dumps(dict.fromkeys(keys, "b2xk"))}
"""
            for name, kind, annotations, keys in (
                (
                    "passwords",
                    "Opaque",
                    "helm.sh/resource-policy: keep",
                    ("apiToken", "postgres", "nats", "s3"),
                ),
                ("tls", "kubernetes.io/tls", "", ("ca.crt", "tls.crt", "tls.key")),
            )
        )
    )
    space = Namespace(cluster, "earlier").create()
    for command in (("install", earlier), ("upgrade", CHART), ("rollback", "1"), ("upgrade", CHART)):
        cluster("helm", "--namespace", "earlier", command[0], "foveola", command[1])
        assert [set(data.values()) for data in space.secrets().values()] == [{"b2xk"}] * 2
