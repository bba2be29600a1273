# SPDX-License-Identifier: BSD-2-Clause
"""Asks the library for lookups, routes and rails, and runs rdma-mapctl for the settings of a consumer."""

from __future__ import annotations

import ctypes
import errno
import json
import logging
import os
import subprocess
from ctypes import c_char_p, sizeof
from typing import Any, Iterator, Mapping, Sequence

from . import _native
from ._answer import Answer, Route, read_answer, read_route
from ._errors import NoAnswer, NoMap, NotInstalled
from ._native import Handle, check, library, locate
from ._words import Address, EnvOptions, Filters, Target, target_text, terms, unescape

_USUAL_ROOM = 32  # answers; a call that needs more room is repeated

# The exit statuses of rdma-mapctl env, and the keys that its JSON always has.
_OK, _NO_ANSWER, _BAD_INPUT = 0, 1, 2
_ENV_KEYS = {"settings", "arguments", "notes", "left_out", "choices"}


class Query:
    """A target and filters. Their meaning depends on the map, so the library parses them again for each call."""

    def __init__(self, handle: Handle, target: Target | None, filters: Filters) -> None:
        named = [] if target is None else [("target", target_text(target))]
        pairs = [*terms(filters, Filters.__annotations__), *named]
        self._handle = handle
        self._terms: ctypes.Array[c_char_p] = (c_char_p * (2 * len(pairs) + 1))(
            *(os.fsencode(word) for pair in pairs for word in pair))

    def answers(self) -> list[Answer]:
        """Returns the answers in any state, including addresses that have no RDMA port."""
        return self._select(_native.ANY_STATE | _native.UNMAPPED)[0]

    def active_answers(self, flags: int = 0) -> list[Answer]:
        """Returns at least one active answer for each target, or raises an exception."""
        found, why = self._select(flags)
        if why.reason:
            raise why.error()
        return found

    def active_routes(self, peer: Address, source: Address | None, flags: int, room: int = _USUAL_ROOM) -> list[Route]:
        """Returns at least one route, or raises. Threads cannot share a router, so each call opens its own."""
        router, why = Handle("rdmamap_router_close", self._handle), _native.Why()
        answers, hops = (_native.Answer * room)(), (_native.Hop * room)()
        check(library().rdmamap_router_open(self._handle, router.pointer), "open rtnetlink")
        count = library().rdmamap_route_select_sized(
            router, os.fsencode(target_text(peer)), None if source is None else os.fsencode(target_text(source)),
            self._terms, flags, answers, sizeof(_native.Answer), hops, sizeof(_native.Hop), room)
        if count > room:
            return self.active_routes(peer, source, flags, count)
        library().rdmamap_route_why_sized(router, why, sizeof(why))
        if count == -errno.EINVAL and why.reason not in (b"", b"no-map"):
            raise ValueError(os.fsdecode(why.message))
        if count <= 0 and why.reason:
            raise why.error()
        return [read_route(answers[i], hops[i]) for i in range(check(count, "find the route"))]

    def _select(self, flags: int) -> tuple[list[Answer], _native.Why]:
        """Returns the answers, best first. They all come from the same version of the map."""
        listed, why, raw = Handle("rdmamap_list_close"), _native.Why(), _native.Answer()
        count = library().rdmamap_select_sized(self._handle, self._terms, flags, listed.pointer, why, sizeof(why))
        if count == -errno.E2BIG:
            raise ValueError(f"{os.fsdecode(why.message)}, and lookup gives one answer: use lookup_all")
        if count < 0 and why.reason:
            raise why.error()
        found = []
        for _ in range(check(count, "read the map"))[:1 if flags & _native.ONE_TARGET else None]:
            library().rdmamap_list_next_sized(listed, raw, sizeof(raw))
            found.append(read_answer(raw))
        return found, why


def _number(name: str, value: int | None) -> int:
    """Checks the range, because ctypes would silently truncate a large number."""
    if value is not None and not isinstance(value, int):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if value is not None and not 0 <= value < 1 << 31:
        raise ValueError(f"{name} is {value}, and must be a number from 0 to {(1 << 31) - 1}")
    return value or 0


def ask_rails(handle: Handle, gpu: int | None, numa: int | None, allow_degraded: bool,
              room: int = _USUAL_ROOM) -> list[Answer]:
    flags = (_native.RAILS_NEAR_GPU * (gpu is not None) | _native.RAILS_ON_NODE * (numa is not None)
             | _native.RAILS_ALLOW_DEGRADED * bool(allow_degraded))
    wanted = _native.RailsFilter(flags, _number("gpu", gpu), _number("numa", numa))
    answers, why = (_native.Answer * room)(), _native.Why()
    count = library().rdmamap_rails_sized(handle, wanted, sizeof(wanted), answers, sizeof(_native.Answer), room,
                                          why, sizeof(why))
    if count > room:
        return ask_rails(handle, gpu, numa, allow_degraded, count)
    if why.reason:
        raise why.error()
    return [read_answer(answers[i]) for i in range(check(count, "choose the rails"))]


def _env_options(options: Mapping[str, object]) -> Iterator[str]:
    for name, word in terms(options, EnvOptions.__annotations__):
        if name == "family":
            if word.strip().lower() not in ("ipv4", "ipv6"):
                raise ValueError(f"{word!r} is not a family: ipv4 or ipv6")
            yield f"-{word.strip()[-1]}"
        elif name != "allow_degraded":
            yield f"--{name.replace('_', '-')}={word}"
        elif options[name]:
            yield "--allow-degraded"


def _run_env(arguments: Sequence[str]) -> Any:
    program = locate("rdma-mapctl", "RDMAMAP_MAPCTL")
    try:
        done = subprocess.run([program, "env", "--json", *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    except (FileNotFoundError, PermissionError) as error:
        raise NotInstalled("not-installed", f"Cannot run {program}: {error.strerror}. Install rdma-mapctl, or set "
                           "RDMAMAP_MAPCTL to its path.") from None
    complaint = os.fsdecode(done.stderr).strip() or f"{program} ended with status {done.returncode}."
    if done.returncode == _BAD_INPUT:
        raise ValueError(complaint)
    if done.returncode not in (_OK, _NO_ANSWER) or not done.stdout:
        raise NoMap("no-map", complaint)
    report = json.loads(done.stdout)
    if missing := _ENV_KEYS - report.keys():
        raise NotInstalled("not-installed", f"{program} is from another release than this package: its output lacks "
                           f"{', '.join(sorted(missing))}. Install the same release of both, or set RDMAMAP_MAPCTL to "
                           "the path of the right rdma-mapctl.")
    return report


def ask_env(runtime_dir: str | None, consumer: str, targets: Sequence[Target],
            options: Mapping[str, object]) -> dict[str, str]:
    if not isinstance(consumer, str):
        raise TypeError(f'the consumer must be a str, such as "nccl" or "nccl,ucx", not {type(consumer).__name__}')
    source = [f"--runtime-dir={runtime_dir}"] if runtime_dir else []
    report = _run_env([*source, *_env_options(options), "--", consumer, *map(target_text, targets)])
    for line in (*report["left_out"], *report["notes"]):
        logging.getLogger("rdmamap").warning("%s", line)
    if "reason" in report:
        raise NoAnswer(report["reason"], "\n".join([report["message"], *report["choices"]]))
    if report["arguments"]:
        raise ValueError(f"{consumer} is set up with options instead of variables, so run it with rdma-mapctl exec")
    return {name: unescape(value) for name, value in report["settings"].items()}
