import pytest

from foveola.runtime.hosts import is_loopback


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "127.8.9.1", "::1", "::ffff:127.0.0.1"])
def test_this_machine_is_known_in_each_spelling(host):
    assert is_loopback(host)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "::ffff:192.0.2.1", "", "a" * 64])
def test_every_interface_another_machine_and_what_is_no_name_are_not_loopback(host):
    assert not is_loopback(host)
