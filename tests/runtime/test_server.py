"""One stage's server, whose calls the test holds up: they read from named pipes."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from foveola.contracts.v1.report_pb2 import AssessRequest
from foveola.domain.errors import FoveolaError
from foveola.runtime.client import remote_stages
from foveola.runtime.errors import FailedError, MissingError, UnavailableError
from foveola.runtime.settings import Settings, unknown_settings
from tests.gateway.api import Api
from tests.gateway.servers import FOVEOLA, Process, answers, free_port, own_environment, until


@pytest.fixture
def stage(tmp_path):
    port, metrics = free_port(), free_port()
    settings = {"STORE": tmp_path, "GRPC_PORT": port, "METRICS_PORT": metrics, "CONCURRENCY": 1, "WAITING": 1}
    env = own_environment(TMPDIR=tmp_path, **{f"FOVEOLA_{name}": value for name, value in settings.items()})
    url = f"http://127.0.0.1:{metrics}"
    process = Process([FOVEOLA, "service", "report"], tmp_path / "log", answers(f"{url}/readyz"), env=env)
    os.mkfifo(tmp_path / "pipe")

    def assess(key, eye="", **settings):
        stages = remote_stages(Settings.read(report_target=f"127.0.0.1:{port}", **settings))
        return stages.report.Assess(AssessRequest(outline_key=key, eye=eye))

    @contextmanager
    def holding(threads):
        """A call that is at work until the block ends."""
        call = threads.submit(assess, "pipe")
        with (tmp_path / "pipe").open("wb"):
            yield call

    process.assess, process.holding, process.api = assess, holding, Api(url)
    try:
        yield process.start().ready()
    finally:
        process.kill()


def test_calls_past_the_bound_are_turned_away_and_a_stop_finishes_the_rest(stage, monkeypatch):
    with ThreadPoolExecutor() as threads:
        with monkeypatch.context() as patch:
            patch.setattr("foveola.runtime.client.code_hash", lambda: "another")
            with pytest.raises(UnavailableError, match="another version"):
                stage.assess("none")
        with stage.holding(threads) as first:
            second = threads.submit(stage.assess, "none")
            until(lambda: stage.api.metrics()["foveola_stage_running", "report"] == 2, "a waiting call")
            with pytest.raises(UnavailableError, match="busy"):
                stage.assess("none")
            stage.child.send_signal(signal.SIGTERM)
            until(lambda: not stage.is_ready(), "it to turn unready")
        assert [type(call.exception()) for call in (first, second)] == [MissingError] * 2  # their own answers
    assert stage.child.wait(60) == 0


def test_a_death_or_a_deadline_in_mid_work_differs_from_a_service_that_is_down(stage, tmp_path):
    with pytest.raises(FailedError, match="deadline"):
        stage.assess("pipe", deadline_s=1.5)
    (tmp_path / "pipe").write_bytes(b"")
    until(lambda: stage.api.metrics()["foveola_stage_running", "report"] == 0, "the call to end")
    with ThreadPoolExecutor() as threads, stage.holding(threads) as call:
        stage.kill()
        assert "stopped in mid-work" in str(call.exception())
    with pytest.raises(UnavailableError, match="cannot be reached"):
        stage.assess("none")


def test_a_large_request_and_a_long_cause_in_any_script_are_not_taken_for_a_busy_service(stage):
    with pytest.raises(MissingError):
        stage.assess("none", eye="x" * 2**23)  # as 200 visits with all their pins
    key = "/".join(["𠮷" * 60] * 15)
    for _ in range(20):  # gRPC rejects metadata of 8 to 16 KiB at random
        with pytest.raises(MissingError, match=key[:400]):
            stage.assess(key)


def test_a_service_whose_call_hangs_ends(stage):
    stage.kill()
    stage.env["FOVEOLA_GRACE_S"] = "0.5"
    with pytest.raises(FailedError, match="deadline"):
        stage.start().ready().assess("pipe", deadline_s=1.5)
    assert stage.child.wait(60) == 1


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("WORKERS", "0", "FOVEOLA_WORKERS: Input should be greater"),
        ("ALLOW_PLAINTEXT", "true", "FOVEOLA_ALLOW_PLAINTEXT: Input should be 'grpc', 'http' or 'dicom'"),
        ("TLS_CERT", __file__, "give all of FOVEOLA_TLS_CERT, FOVEOLA_TLS_KEY, FOVEOLA_TLS_CA, or none"),
        ("TLS_CERT", "/nowhere", "FOVEOLA_TLS_CERT: Path does not point to a file"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, name, value, cause):
    monkeypatch.setenv(f"FOVEOLA_{name}", value)
    with pytest.raises(FoveolaError, match=cause):
        Settings.read()


def test_a_door_that_is_named_may_be_open_and_a_misspelt_setting_is_found(monkeypatch):
    monkeypatch.setenv("FOVEOLA_ALLOW_PLAINTEXT", "HTTP, dicom")
    Settings.read(host="0.0.0.0").check_door("http")
    assert unknown_settings(["FOVEOLA_STORE", "FOVEOLA_STOER", "PATH"]) == ["FOVEOLA_STOER"]
