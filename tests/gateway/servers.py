"""Private copies of real servers, and Foveola's own services, as processes on loopback."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest

from foveola.runtime.errors import UnavailableError
from foveola.runtime.settings import Stage
from foveola.runtime.store import Bucket

FOVEOLA = str(Path(sys.executable).with_name("foveola"))
TOKEN = "the-tests-own-token"
PATIENCE_S = 120
_given_ports = set()


def program(name):
    """A test skips without it, except in CI."""
    # Not in the virtual environment, where pynetdicom's scripts have the names of DCMTK's programs.
    folders = [one for one in (*os.get_exec_path(), "/usr/sbin") if Path(one) != Path(FOVEOLA).parent]
    found = shutil.which(name, path=os.pathsep.join(folders))
    return found or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def free_port():
    """Below the ephemeral range, so that a restart finds it free. SeaweedFS also takes it plus 10,000."""
    while True:
        port = random.SystemRandom().randrange(12_000, 22_000)
        with suppress(OSError), socket.create_server(("", port)), socket.create_server(("", port + 10_000)):
            if port not in _given_ports:
                _given_ports.add(port)
                return port


def until(condition, what, seconds=PATIENCE_S, every_s=0.05):
    """Poll until the condition gives something true, and return that."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        with suppress(httpx.TransportError, psycopg.OperationalError, ConnectionError, UnavailableError):
            if found := condition():
                return found
        time.sleep(every_s)
    return pytest.fail(f"gave up waiting for {what}")


def own_environment(**settings):
    """This process's, without any setting or credential of its own."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("FOVEOLA_", "AWS_"))}
    return kept | {key: str(value) for key, value in settings.items()}


class Process:
    def __init__(self, command, log, is_ready, *, env=None, user=None):
        self.command, self.log, self.is_ready = [str(part) for part in command], log, is_ready
        self.env, self.user, self.child = env, user, None

    def start(self):
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(
                self.command,
                stdout=log,
                stderr=log,
                env=self.env,
                user=self.user,
                cwd="/",
                start_new_session=True,
            )
        return self

    def ready(self):
        def check():
            assert self.child.poll() is None, self.log.read_text()[-3000:]
            return self.is_ready()

        until(check, f"{self.log.stem} to be ready")
        return self

    def kill(self):
        """SIGKILL, to it and all that it started."""
        with suppress(psutil.NoSuchProcess):
            if self.child and self.child.poll() is None:
                top = psutil.Process(self.child.pid)
                top.suspend()
                for one in (*top.children(recursive=True), top):
                    with suppress(psutil.NoSuchProcess):
                        one.kill()
                self.child.wait()

    def stop(self):
        self.child.send_signal(signal.SIGTERM)
        return self.child.wait(60)

    def lines(self):
        """Its JSON log."""
        return [json.loads(line) for line in self.log.read_text().splitlines() if line.startswith("{")]


def answers(url):
    return lambda: httpx.get(url, trust_env=False).status_code == 200


class Nats(Process):
    def __init__(self, folder):
        port = free_port()
        self.url = f"nats://127.0.0.1:{port}"
        command = [program("nats-server"), "-a", "127.0.0.1", "-p", port, "-js", "-sd", folder / "nats"]
        super().__init__(
            command, folder / "nats.log", lambda: not socket.create_connection(("127.0.0.1", port)).close()
        )


class Postgres(Process):
    def __init__(self, folder):
        tools = Path(subprocess.check_output([program("pg_config"), "--bindir"], text=True).strip())
        self.port, self.data = free_port(), Path(tempfile.mkdtemp(prefix="foveola-postgres-"))
        user = "postgres" if os.geteuid() == 0 else None  # it will not run as root
        if user:
            shutil.chown(self.data, user)
        initdb = [
            tools / "initdb",
            "-A",
            "trust",
            "-U",
            "foveola",
            "-E",
            "UTF8",
            "--no-sync",
            "-D",
            self.data,
        ]
        subprocess.run(initdb, user=user, check=True, capture_output=True, cwd="/")
        command = [tools / "postgres", "-D", self.data, "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        super().__init__(
            command, folder / "postgres.log", lambda: not psycopg.connect(self.url()).close(), user=user
        )

    def start(self):
        (self.data / "postmaster.pid").unlink(missing_ok=True)  # a killed one's ID may still be a zombie's
        return super().start()

    def url(self, name="postgres"):
        return f"postgresql://foveola@127.0.0.1:{self.port}/{name}"

    def new_database(self, options=""):
        name = f"test_{time.time_ns()}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)


class S3(Process):
    def __init__(self, folder):
        port, data = free_port(), folder / "s3"
        data.mkdir()
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "testtest",
        }
        identity = {"name": "test", "credentials": [{"accessKey": "test", "secretKey": "testtest"}]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
        command = [
            *(program("weed"), "server", f"-dir={data}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *(f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")),
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=200"),
            *("-s3", f"-s3.port={port}", "-s3.port.iceberg=0", f"-s3.config={folder / 's3.json'}"),
        ]
        super().__init__(command, folder / "s3.log", self._stores)

    def bucket(self, url):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in self.variables.items():
                patch.setenv(name, value)
            return Bucket(url)

    def _stores(self):
        return not self.bucket("s3://foveola/probe").put("ready", bytes(100_000))


class Backing:
    """NATS, PostgreSQL and S3."""

    def __init__(self, folder):
        self.all = self.nats, self.postgres, self.s3 = Nats(folder), Postgres(folder), S3(folder)

    def __enter__(self):
        try:
            for server in [one.start() for one in self.all]:
                server.ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for server in self.all:
            server.kill()
        shutil.rmtree(self.postgres.data)
        shutil.rmtree(self.s3.log.parent / "s3")


class Cluster:
    """The six services, on a new database and a new prefix of the bucket."""

    def __init__(self, folder, backing, **settings):
        self.folder, self.backing, self.processes = folder, backing, {}
        self.ports = {stage: free_port() for stage in Stage}
        self.env = own_environment(
            **backing.s3.variables,
            **{f"FOVEOLA_{stage.upper()}_TARGET": f"127.0.0.1:{port}" for stage, port in self.ports.items()},
            FOVEOLA_STORE=f"s3://foveola/{time.time_ns()}",
            FOVEOLA_DATABASE=backing.postgres.new_database(),
            FOVEOLA_NATS=backing.nats.url,
            FOVEOLA_API_TOKEN=TOKEN,
            TMPDIR=folder,
        ) | {f"FOVEOLA_{name.upper()}": str(value) for name, value in settings.items()}
        for stage in Stage:
            self.add(stage, stage, grpc_port=self.ports[stage])
        self.url = self.add("gateway", "gateway").url

    def add(self, name, service, command=(FOVEOLA,), **settings):
        """Another process, not yet started. Its `url` is that of its HTTP port."""
        port = free_port()
        own = (
            {"http_port": port, "dicom_port": free_port()} if service == "gateway" else {"metrics_port": port}
        )
        env = self.env | {f"FOVEOLA_{key.upper()}": str(value) for key, value in (own | settings).items()}
        url = f"http://{env.get('FOVEOLA_HOST', '127.0.0.1')}:{port}"
        process = Process(
            [*command, "service", service], self.folder / f"{name}.log", answers(f"{url}/readyz"), env=env
        )
        process.url = url
        self.processes[name] = process
        return process

    def __enter__(self):
        try:
            for process in [one.start() for one in self.processes.values()]:
                process.ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.kill()


class Serve(Process):
    """`foveola serve`."""

    def __init__(self, folder, *arguments, **settings):
        port, self.dicom_port, self.data = free_port(), free_port(), folder / "data"
        self.url = f"http://127.0.0.1:{port}"
        command = [
            FOVEOLA,
            "serve",
            "--data",
            self.data,
            "--http-port",
            port,
            "--dicom-port",
            self.dicom_port,
        ]
        settings = {
            f"FOVEOLA_{name.upper()}": value for name, value in ({"api_token": TOKEN} | settings).items()
        }
        super().__init__(
            [*command, *arguments],
            folder / "serve.log",
            answers(f"{self.url}/readyz"),
            env=own_environment(**settings),
        )

    def __enter__(self):
        try:
            return self.start().ready()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()
