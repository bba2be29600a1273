# SPDX-License-Identifier: BSD-2-Clause
"""What a target means. The rules are rdma-mapctl's, and a name's meaning depends on the map."""

from __future__ import annotations

import ipaddress
import os
import re
import socket
import struct
from typing import Mapping, Union

from . import _native, _text
from ._errors import NoAnswer
from ._filters import parse_filters
from ._native import Handle
from ._query import Query

Address = Union[str, ipaddress.IPv4Address, ipaddress.IPv6Address]
Target = Union[Address, ipaddress.IPv4Network, ipaddress.IPv6Network]

EVERYTHING = _native.ANY_STATE | _native.UNMAPPED
_MAPPED = bytes(10) + b"\xff\xff"
# Unlike a name, such a text will not mean something later.
_BROKEN_ADDRESS = re.compile(r"^[0-9]*\.[0-9.]*(%|$)|:.*:|[ \t\n]|.{68}")
_MEANINGS = {
    "mac": "a MAC (write it with other separators)",
    "gid": "a GID (gid=)",
    "netdev": "a netdev (netdev=)",
    "label": "an alias label (label=)",
    "device": "an RDMA device (device=)",
}


def target_text(target: Target) -> str:
    """An IPv4Interface or an IPv6Interface means its address, and not its subnet."""
    if isinstance(target, (ipaddress.IPv4Address, ipaddress.IPv6Address)):
        return str(target).partition("/")[0]
    if isinstance(target, (ipaddress.IPv4Network, ipaddress.IPv6Network)):
        return str(target)
    return os.fsdecode(_text.encode_name(target, "target"))


def resolve(handle: Handle, target: Target | None, filters: Mapping[str, object]) -> Query:
    """Raises NoAnswer if nothing can match in this map, and ValueError for bad input."""
    query = Query(handle, **parse_filters(filters))
    if isinstance(device := query.members.get("device"), bytes):
        query.members.update(_split_port(handle, device))
    if target is not None:
        _add_target(query, target_text(target))
    return query


def resolve_address(handle: Handle, address: Address) -> bytes:
    """ADDRESS[%SCOPE] as a struct sockaddr."""
    text = target_text(address)
    bare, percent, scope = text.partition("%")
    packed = _text.parse_ip(bare)
    if not packed or (percent and not scope):
        raise ValueError(f"{text!r} is not an IPv4 or IPv6 address")
    if scope and not (len(packed) == 16 and ipaddress.IPv6Address(packed).is_link_local):
        raise ValueError(f"{text!r} is not a link-local IPv6 address, so it has no scope: use netdev=")
    if len(packed) == 4:
        return struct.pack("=H2x4s8x", socket.AF_INET, packed)
    return struct.pack("=H6x16sI", socket.AF_INET6, packed, _find_scope(handle, scope) if scope else 0)


def _find_scope(handle: Handle, name: str) -> int:
    """From the map, which may be of another namespace than this thread."""
    found = Query(handle, netdev=os.fsencode(name)).answers(EVERYTHING, most=1)
    ifindex = found[0].ifindex if found else _text.parse_number(name)
    if ifindex is None:
        raise NoAnswer("not-found", f"This network namespace has no netdev {name}.")
    return ifindex


def _add_target(query: Query, text: str) -> None:
    if "/" in text:
        _add_subnet(query, text)
    elif _text.parse_ip(text.partition("%")[0]):
        query.address = resolve_address(query.handle, text)
    else:
        for member, value in _only_meaning(query.handle, text).items():
            _add_condition(query, member, value, text)


def _add_subnet(query: Query, text: str) -> None:
    address, _, digits = text.partition("/")
    subnet, length = resolve_address(query.handle, address), _text.parse_number(digits)
    least, most = (96 if subnet[8:20] == _MAPPED else 0, 128) if ":" in address.partition("%")[0] else (0, 32)
    if length is None or not least <= length <= most:
        raise ValueError(f"{text!r} is not a subnet: the prefix length must be {least} to {most}")
    query.members.update(subnet=subnet, prefix_len=length)


def _add_condition(query: Query, member: str, value: int | bytes, text: str) -> None:
    if query.members.setdefault(member, value) != value:
        raise NoAnswer("no-match", f"No answer has both {text} and the filter's {member}.")


def _exists(handle: Handle, **name: int | bytes) -> bool:
    """An excluded device does, though it has no answer."""
    return bool(Query(handle, **name).why().reason != b"not-found")


def _is_alias(handle: Handle, text: str) -> bool:
    """Every IPv4 address has its netdev's name as its label, unless it was given another."""
    return any(answer.netdev != text for answer in Query(handle, label=os.fsencode(text)).answers(EVERYTHING))


def _split_port(handle: Handle, text: bytes) -> dict[str, int | bytes]:
    """DEVICE[:PORT]. A device's own name may hold a colon."""
    name, colon, digits = text.rpartition(b":")
    port = _text.parse_number(os.fsdecode(digits)) if colon else None
    if port is None or _exists(handle, device=text):
        return {"device": text}
    if port == 0 and _exists(handle, device=name):
        raise ValueError(f"{os.fsdecode(text)}: ports are numbered from 1")
    return {"device": name, "port": port} if port else {"device": text}


def _meanings(handle: Handle, text: str) -> dict[str, dict[str, int | bytes]]:
    """For each thing that the text could be, the members of the filter."""
    found: dict[str, dict[str, int | bytes]] = {}
    name, mac, gid = os.fsencode(text), _text.parse_hex(text), _text.parse_hex_gid(text)
    device = _split_port(handle, name)
    if len(mac) in (6, 20):
        found["mac"] = {"mac": mac, "mac_len": len(mac)}
    if gid:
        found["gid"] = {"gid": gid}
    if _exists(handle, netdev=name):
        found["netdev"] = {"netdev": name}
    if _is_alias(handle, text):
        found["label"] = {"label": name}
    if _exists(handle, device=device["device"]):
        found["device"] = device
    return found


def _only_meaning(handle: Handle, text: str) -> dict[str, int | bytes]:
    meanings = _meanings(handle, text)
    if len(meanings) > 1:
        raise ValueError(f"{text} is ambiguous: it could be {' or '.join(_MEANINGS[each] for each in meanings)}")
    if meanings:
        return meanings.popitem()[1]
    if _BROKEN_ADDRESS.search(text):
        raise ValueError(f"{text!r} is not a valid address, MAC or name")
    raise NoAnswer("not-found", f"There is no netdev, alias label or RDMA device {text}. "
                   "rdma-mapctl show lists what there is.")
