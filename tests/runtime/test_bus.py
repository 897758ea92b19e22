import signal

import pytest

from foveola.runtime.bus import NatsBus
from foveola.runtime.errors import UnavailableError
from tests.gateway.servers import Nats, until


def test_a_server_that_falls_silent_is_given_up_and_used_again_when_it_answers(tmp_path, monkeypatch):
    monkeypatch.setattr("foveola.runtime.bus.PING_S", 0.5)
    server = Nats(tmp_path).start()
    try:
        bus = NatsBus(server.ready().url)
        until(bus.is_up, "a connection")
        server.child.send_signal(signal.SIGSTOP)  # as a machine that vanishes, it closes no connection
        until(lambda: not bus.is_up(), "the silence to be noticed")
        with pytest.raises(UnavailableError):
            bus.publish("scan.received", "1", b"{}")
        server.child.send_signal(signal.SIGCONT)
        until(lambda: bus.publish("scan.received", "1", b"{}") is None, "the event to be stored")
    finally:
        server.kill()
