# SPDX-License-Identifier: BSD-2-Clause
# mypy before 1.7 needs the next line to accept typed keyword arguments.
# mypy: enable-incomplete-feature=Unpack
"""Defines Map, whose methods are the questions that the package can answer."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from . import _native
from ._answer import Answer, Route
from ._native import Handle, check, library
from ._query import Query, ask_env, ask_rails
from ._watch import Watch
from ._words import Address, EnvOptions, Filters, Target, encode_name

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _open(runtime_dir: str | None) -> Handle:
    handle = Handle("rdmamap_close")
    directory = None if runtime_dir is None else encode_name(runtime_dir, "runtime directory")
    check(library().rdmamap_open(handle.pointer, directory), "open the map")
    return handle


class Map:
    """A handle on the map of the network namespace in which it was opened.

    If runtime_dir or $RDMAMAP_RUNTIME_DIR names a directory, only the daemon of that directory is used. Otherwise
    the Map uses the system's daemon while that runs, and scans the host while it does not. Threads may share a Map,
    and a forked child may keep using it.
    """

    _runtime_dir: str | None = None

    def __init__(self, runtime_dir: str | os.PathLike[str] | None = None) -> None:
        named = os.environ.get("RDMAMAP_RUNTIME_DIR") or None if runtime_dir is None else os.fspath(runtime_dir)
        self._opened: Handle | None = _open(named)
        self._runtime_dir = named and os.path.abspath(named)

    def lookup(self, target: Target | None = None, **filters: Unpack[Filters]) -> Answer:
        """Returns the best active answer for a local address, subnet, MAC, netdev, label or DEVICE[:PORT].

        A GID index can change, so ask again for each connection.
        """
        if target is None and all(value is None for value in filters.values()):
            raise TypeError("lookup needs a target or a filter")
        return Query(self._handle(), target, filters).active_answers(_native.ONE_TARGET)[0]

    def lookup_all(self, target: Target | None = None, **filters: Unpack[Filters]) -> list[Answer]:
        """Returns every active answer, best first. Raises NoAnswer if any of the targets has none."""
        return Query(self._handle(), target, filters).active_answers()

    def show(self, target: Target | None = None, **filters: Unpack[Filters]) -> list[Answer]:
        """Returns the answers in any state, best first, including addresses with no RDMA port. It may return none."""
        return Query(self._handle(), target, filters).answers()

    def route(self, peer: Address, *, source: Address | None = None, **filters: Unpack[Filters]) -> Route:
        """Returns the active answer through which the kernel would route to the peer. No packet is sent."""
        return Query(self._handle(), None, filters).active_routes(peer, source, 0)[0]

    def route_all(self, peer: Address, *, source: Address | None = None, **filters: Unpack[Filters]) -> list[Route]:
        """Returns a route for each active rail that can reach the peer. The kernel's choice comes first."""
        return Query(self._handle(), None, filters).active_routes(peer, source, _native.ALL_RAILS)

    def rails(self, gpu: int | None = None, numa: int | None = None, *, allow_degraded: bool = False) -> list[Answer]:
        """Returns one answer for each of the host's rails, or for those closest to a GPU or a NUMA node.

        These are the ports that rdma-mapctl exec would give a job. If exec would refuse, this raises NoAnswer.
        """
        return ask_rails(self._handle(), gpu, numa, allow_degraded)

    def watch(self, target: Target | None = None, *, timeout: float | None = None,
              **filters: Unpack[Filters]) -> Watch:
        """Returns an iterator over the answers of show(), and then over each change to them.

        If a timeout is given, the iteration ends after that many seconds.
        """
        handle = self._handle()
        return Watch(handle, Query(handle, target, filters).answers, timeout)

    def env(self, consumer: str, *targets: Target, **options: Unpack[EnvOptions]) -> dict[str, str]:
        """Returns the variables that make "nccl", "ucx" or another consumer use the rails. It does not set them.

        Notes and skipped ports are logged as warnings of the logger "rdmamap".
        """
        return ask_env(self._runtime_dir, consumer, targets, options)

    def close(self) -> None:
        """Closes the map. Calls that are in progress and open watches keep working."""
        self._opened = None

    def __enter__(self) -> Map:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _handle(self) -> Handle:
        if not (handle := self._opened):
            raise ValueError("the map is closed")
        return handle


class TransientMap(Map):
    """The Map behind the module's functions, which opens a new handle for each call.

    A handle that it kept would give answers for the wrong namespace once the thread has moved to another.
    """

    def __init__(self) -> None:
        pass

    def _handle(self) -> Handle:
        return _open(None)
