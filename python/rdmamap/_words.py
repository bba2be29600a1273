# SPDX-License-Identifier: BSD-2-Clause
"""Converts targets, filters and names to and from the text that the library and rdma-mapctl use.

This module checks only types. The library or rdma-mapctl decides what the text means.
"""

from __future__ import annotations

import ipaddress
import os
import re
import socket
from typing import Collection, Iterable, Iterator, Mapping, TypedDict, Union

Address = Union[str, ipaddress.IPv4Address, ipaddress.IPv6Address]
Target = Union[Address, ipaddress.IPv4Network, ipaddress.IPv6Network]

_FAMILIES: dict[int, str] = {4: "ipv4", 6: "ipv6", socket.AF_INET: "ipv4", socket.AF_INET6: "ipv6"}
_ESCAPE = re.compile(rb"\\x([0-9a-fA-F]{2})")


class Filters(TypedDict, total=False):
    """The filters, named after the options of rdma-mapctl. An answer must match each one that is not None."""

    netdev: str | None
    label: str | None
    device: str | None  # DEVICE[:PORT]
    gid: str | bytes | ipaddress.IPv6Address | None
    transport: str | None  # ib, roce, iwarp or other
    gid_type: str | None  # ib, roce-v1 or roce-v2
    family: str | int | None  # ipv4 or ipv6, 4 or 6, or AF_INET or AF_INET6
    function: str | None  # pf, vf or sf
    pkey: int | str | None
    min_rate: float | str | None  # in Gb/s
    exclude: str | Iterable[str] | None


class EnvOptions(Filters, total=False):
    """The filters, and the further options that rdma-mapctl-env(8) describes."""

    expect: int | None
    near: str | None
    gpu: int | None
    numa: int | None
    gid_by: str | None
    allow_degraded: bool | None


def escape(text: str) -> str:
    """Escapes a name as JSON output does: \\xNN for a non-UTF-8 byte, or a backslash that looks like an escape."""
    return _ESCAPE.sub(rb"\\x5cx\1", os.fsencode(text)).decode(errors="backslashreplace")


def unescape(text: str) -> str:
    return os.fsdecode(_ESCAPE.sub(lambda found: bytes([int(found[1], 16)]), text.encode()))


def encode_name(name: object, what: str) -> bytes:
    """Rejects what the library would misread: it takes an empty name as no name, and ends a name at a NUL."""
    if not isinstance(name, str):
        raise TypeError(f"the {what} must be a str, not {type(name).__name__}")
    if not name or "\0" in name:
        raise ValueError(f"the {what} {name!r} is empty or contains a NUL")
    return os.fsencode(name)


def target_text(target: Target) -> str:
    """Returns a target as text. An IPv4Interface or IPv6Interface stands for its address, not its subnet."""
    if isinstance(target, (ipaddress.IPv4Address, ipaddress.IPv6Address)):
        return str(target).partition("/")[0]
    if isinstance(target, (ipaddress.IPv4Network, ipaddress.IPv6Network)):
        return str(target)
    return os.fsdecode(encode_name(target, "target"))


def terms(keywords: Mapping[str, object], known: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yields the name and text of each keyword that is not None, and one pair for each item of exclude."""
    for name, value in keywords.items():
        if name not in known:
            raise TypeError(f"unexpected keyword argument {name!r}; the keywords are: {', '.join(known)}")
        if name == "exclude" and isinstance(value, Iterable) and not isinstance(value, (str, bytes)):
            yield from ((name, _word(name, each)) for each in value)
        elif value is not None:
            yield name, _word(name, value)


def _word(name: str, value: object) -> str:
    """Returns a value as text. Other types are rejected, since str() of a list would silently match nothing."""
    if name == "gid" and isinstance(value, (bytes, ipaddress.IPv6Address)):
        return (value if isinstance(value, bytes) else value.packed).hex()
    if name == "family":
        return _FAMILIES.get(value, str(value)) if isinstance(value, int) else str(value)
    if not isinstance(value, (str, int, float)):
        raise TypeError(f"{name} must be a str or a number, not {type(value).__name__}")
    return os.fsdecode(encode_name(str(value), name))
