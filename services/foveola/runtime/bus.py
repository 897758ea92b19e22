"""Wake-ups for workers, and events for other systems. A wake-up may be lost: it carries no work."""

import asyncio
from collections import defaultdict
from collections.abc import Coroutine
from contextlib import suppress
from threading import Event, Thread
from typing import Any, Protocol, TypeVar

import nats.errors
from nats.aio.client import Client
from nats.js import JetStreamContext
from nats.js.api import ConsumerConfig, RetentionPolicy, StreamConfig
from nats.js.errors import NotFoundError

from foveola.domain.errors import FoveolaError
from foveola.runtime.errors import UnavailableError

Result = TypeVar("Result")

JOBS = StreamConfig(
    name="FOVEOLA_JOBS", subjects=["foveola.jobs.*"], retention=RetentionPolicy.WORK_QUEUE, max_age=60
)
EVENTS = StreamConfig(
    name="FOVEOLA_EVENTS", subjects=["foveola.events.>"], max_age=30 * 86400, duplicate_window=3600
)
TIMEOUT_S = 2.0
PING_S = 5  # a server that misses two is given up for the next. The client's own interval is two minutes
_FAULTS = (nats.errors.Error, OSError)


class Bus(Protocol):
    def wake(self, lane: str, job_id: str) -> None:
        """Tell one idle worker of a lane that a job is due. Never waits, and never fails."""

    def wait(self, lane: str, seconds: float) -> None:
        """Until a wake-up, or for so long. One thread a lane may call it."""

    def publish(self, subject: str, event_id: str, body: bytes) -> None:
        """Returns once the event is stored. Raises `UnavailableError`."""

    def is_up(self) -> bool: ...


class LocalBus:
    """For one process, in which nobody listens to events."""

    def __init__(self) -> None:
        self._due: dict[str, Event] = defaultdict(Event)

    def wake(self, lane: str, job_id: str) -> None:
        self._due[lane].set()

    def wait(self, lane: str, seconds: float) -> None:
        self._due[lane].wait(seconds)
        self._due[lane].clear()

    def publish(self, subject: str, event_id: str, body: bytes) -> None:
        pass

    def is_up(self) -> bool:
        return True


class NatsBus:
    """Connects in the background, for ever, and makes its streams again if they are deleted."""

    def __init__(self, urls: str) -> None:
        if not all(url.startswith(("nats://", "tls://")) for url in urls.split(",")):
            raise FoveolaError("FOVEOLA_NATS must be one or more nats://host:port, separated by commas")
        self._loop = asyncio.new_event_loop()
        self._start_afresh()
        Thread(target=self._loop.run_forever, daemon=True).start()
        self._connecting = asyncio.run_coroutine_threadsafe(self._stay_connected(urls.split(",")), self._loop)

    def _start_afresh(self) -> None:
        self._client = Client()
        self._streams = self._client.jetstream(timeout=TIMEOUT_S)
        self._pulls: dict[str, JetStreamContext.PullSubscription] = {}

    async def _stay_connected(self, urls: list[str]) -> None:
        """The client reconnects by itself, except after most errors that a server sends."""
        while True:
            with suppress(*_FAULTS):
                await self._client.connect(
                    urls,
                    error_cb=_ignore,
                    max_reconnect_attempts=-1,
                    reconnect_time_wait=1,
                    ping_interval=PING_S,
                )
                while not self._client.is_closed:
                    await asyncio.sleep(1)
            await asyncio.sleep(1)
            self._start_afresh()

    def wake(self, lane: str, job_id: str) -> None:
        asyncio.run_coroutine_threadsafe(
            self._send(JOBS, f"foveola.jobs.{lane}", job_id.encode()), self._loop
        )

    def wait(self, lane: str, seconds: float) -> None:
        self._run(self._pull(lane, seconds))

    def publish(self, subject: str, event_id: str, body: bytes) -> None:
        if not self._run(self._send(EVENTS, f"foveola.events.{subject}", body, {"Nats-Msg-Id": event_id})):
            raise UnavailableError("NATS cannot be reached, or stores nothing")

    def is_up(self) -> bool:
        return self._client.is_connected

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _send(
        self, stream: StreamConfig, subject: str, body: bytes, headers: dict[str, str] | None = None
    ) -> bool:
        for again in (False, True) if self.is_up() else ():
            with suppress(*_FAULTS):
                if again:
                    await self._make(stream)
                await self._streams.publish(subject, body, headers=headers)
                return True
        return False

    async def _make(self, stream: StreamConfig) -> None:
        """An operator may have made it already, with replicas or another age."""
        try:
            await self._streams.stream_info(str(stream.name))
        except NotFoundError:
            await self._streams.add_stream(stream)

    async def _pull(self, lane: str, seconds: float) -> None:
        end = self._loop.time() + seconds
        with suppress(*_FAULTS):
            async with asyncio.timeout(seconds + TIMEOUT_S):
                if self.is_up():
                    (message,) = await (await self._subscription(lane)).fetch(1, timeout=seconds)
                    await message.ack()
                    return
        await asyncio.sleep(max(end - self._loop.time(), 0))

    async def _subscription(self, lane: str) -> JetStreamContext.PullSubscription:
        """A fetch from a deleted consumer only times out, so the consumer is asked for first."""
        name = str(JOBS.name)
        try:
            await self._streams.consumer_info(name, lane)
        except NotFoundError:
            await self._make(JOBS)
            config = ConsumerConfig(durable_name=lane, filter_subject=f"foveola.jobs.{lane}")
            await self._streams.add_consumer(name, config)
        if lane not in self._pulls:
            self._pulls[lane] = await self._streams.pull_subscribe_bind(lane, name)
        return self._pulls[lane]


async def _ignore(_: Exception) -> None:
    """The client reconnects by itself, and `foveola_dependency_up` shows the outage."""
