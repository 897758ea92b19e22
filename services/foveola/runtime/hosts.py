"""Where a host name leads."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address


def plain_address(text: str) -> IPv4Address | IPv6Address:
    """A socket that takes both kinds gives an IPv4 address wrapped in an IPv6 one."""
    address = ip_address(text)
    return getattr(address, "ipv4_mapped", None) or address


def resolve(host: str) -> set[IPv4Address | IPv6Address]:
    """Empty for an unknown name."""
    with suppress(OSError, UnicodeError):
        return {plain_address(str(found[4][0])) for found in socket.getaddrinfo(host, None)}
    return set()


def is_loopback(host: str) -> bool:
    """Whether what is sent there stays on this machine."""
    return {address.is_loopback for address in resolve(host)} == {True}
