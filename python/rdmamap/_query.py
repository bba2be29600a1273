# SPDX-License-Identifier: BSD-2-Clause
"""The library's lookups and routes."""

from __future__ import annotations

import errno
from ctypes import sizeof

from . import _native
from ._answer import Answer, Route, read_answer, read_route
from ._errors import NoMap
from ._native import Handle, check, library


class Query:
    """The arguments of one lookup on one handle. Addresses are struct sockaddr, and members the filter's."""

    def __init__(self, handle: Handle, **members: int | bytes) -> None:
        self.handle = handle
        self.address: bytes | None = None
        self.members = members

    def _filter(self, flags: int = 0) -> tuple[_native.Filter, int]:
        return _native.Filter(flags=flags, **self.members), sizeof(_native.Filter)

    def answers(self, flags: int = 0, most: int | None = None) -> list[Answer]:
        """Best first, and all from one map."""
        listed = Handle("rdmamap_list_close")
        count = library().rdmamap_list_open_sized(self.handle, self.address, *self._filter(flags), listed.pointer)
        if count < 0:
            self.why()  # for the failure in the library's words
        raw, found = _native.Answer(), []
        for _ in range(check(count, "read the map"))[:most]:
            library().rdmamap_list_next_sized(listed, raw, sizeof(raw))
            found.append(read_answer(raw))
        return found

    def why(self) -> _native.Why:
        """It is empty if there is an active answer."""
        why = _native.Why()
        if library().rdmamap_why_sized(self.handle, self.address, *self._filter(), why, sizeof(why)) < 0:
            raise why.error()
        return why

    def active_answers(self, most: int | None = None) -> list[Answer]:
        """At least one. The map may gain it between the two calls."""
        while not (found := self.answers(most=most)):
            if (why := self.why()).reason:
                raise why.error()
        return found

    def active_routes(self, peer: bytes, source: bytes | None, flags: int = 0) -> list[Route]:
        """At least one. A router is for one thread, so each call has its own."""
        router = Handle("rdmamap_router_close", self.handle)
        check(library().rdmamap_router_open(self.handle, router.pointer), "open rtnetlink")
        found = [route for route in self._routes(router, peer, source, flags) if route.active]
        if not found:
            raise _route_why(router).error()
        return found

    def _routes(self, router: Handle, peer: bytes, source: bytes | None, flags: int, room: int = 16) -> list[Route]:
        answers, hops = (_native.Answer * room)(), (_native.Hop * room)()
        count = library().rdmamap_route_sized(router, peer, source, *self._filter(flags | _native.ANY_STATE),
                                              answers, sizeof(_native.Answer), hops, sizeof(_native.Hop), room)
        if count > room:
            return self._routes(router, peer, source, flags, count)
        if count < 0 and (why := _route_why(router)).reason:
            error = why.error()
            raise ValueError(error.message) if count == -errno.EINVAL and not isinstance(error, NoMap) else error
        return [read_route(answers[i], hops[i]) for i in range(check(count, "find the route"))]


def _route_why(router: Handle) -> _native.Why:
    why = _native.Why()
    library().rdmamap_route_why_sized(router, why, sizeof(why))
    return why
