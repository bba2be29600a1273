# SPDX-License-Identifier: BSD-2-Clause
"""Follows the map and reports its changes as events, as rdma-mapctl watch does.

The waiting is done in Python, so that signals can interrupt it.
"""

from __future__ import annotations

import collections
import dataclasses
import os
import select
import time
from typing import Callable, Iterator, Sequence

from ._answer import FIELDS, Answer
from ._errors import NoMap
from ._native import Handle, check, library

# A waiting thread notices within this many seconds that another thread has closed the watch.
_LONGEST_WAIT = 1.0


@dataclasses.dataclass(frozen=True)
class Event:
    """One event of a watch. Its kind is "state", "added", "removed", "changed", "no-map" or "resync"."""

    event: str
    old: Answer | None = None
    new: Answer | None = None
    fields: tuple[str, ...] = ()  # the names of the fields that changed
    message: str | None = None  # why there is no map
    answers: tuple[Answer, ...] = ()  # all the watched answers after this event's update, best first


def _same_port(a: Answer, b: Answer) -> bool:
    return (a.ibdev_index, a.port) == (b.ibdev_index, b.port)


# An address can have several answers. These tests pair old answers with new ones, strictest first.
_LIKENESSES: Sequence[Callable[[Answer, Answer], bool]] = (
    lambda a, b: a == b,
    lambda a, b: _same_port(a, b) and a.gid_type == b.gid_type,
    _same_port,
    lambda a, b: not a.device or not b.device,
)


def _pair(old: list[Answer], new: list[Answer]) -> Iterator[tuple[Answer | None, Answer | None]]:
    for alike in _LIKENESSES:
        for before in list(old):
            if after := next((each for each in new if alike(before, each)), None):
                old.remove(before)
                new.remove(after)
                yield before, after
    yield from ((before, None) for before in old)
    yield from ((None, after) for after in new)


def _event(old: Answer | None, new: Answer | None, answers: tuple[Answer, ...]) -> Event:
    if old and new:
        fields = tuple(name for name in FIELDS if getattr(old, name) != getattr(new, name))
        return Event("changed", old, new, fields, answers=answers)
    return Event("removed" if old else "added", old, new, answers=answers)


def _changes(old: tuple[Answer, ...], new: tuple[Answer, ...]) -> list[Event]:
    places: dict[tuple[int | None, str | None], tuple[list[Answer], list[Answer]]] = {}
    for side, answers in enumerate((old, new)):
        for answer in answers:
            places.setdefault((answer.ifindex, answer.address), ([], []))[side].append(answer)
    return [_event(before, after, new) for sides in places.values() for before, after in _pair(*sides)
            if before != after]


class Watch(Iterator[Event]):
    """An iterator over the current state and then each change.

    Only one thread at a time may read it, but any thread may close it.
    """

    def __init__(self, handle: Handle, ask: Callable[[], Sequence[Answer]], timeout: float | None) -> None:
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"the timeout is {timeout}, and must be 0 or more seconds")
        watch = Handle("rdmamap_watch_close", handle)
        check(library().rdmamap_watch_open(handle, watch.pointer), "watch the map")
        self._watch: Handle | None = watch
        self._ask = ask
        self._pid = os.getpid()
        self._deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        self._stale = False
        answers = tuple(ask())
        self._answers: tuple[Answer, ...] | None = answers  # None while there is no map
        self._pending = collections.deque([Event("state", answers=answers)])

    def __next__(self) -> Event:
        while watch := self._watch:
            self._check_owner()
            if self._pending:
                return self._pending.popleft()
            left = self._deadline - time.monotonic()
            if left <= 0:
                break
            poller = select.poll()
            poller.register(library().rdmamap_watch_fd(watch), select.POLLIN)
            if self._stale or poller.poll(1000 * min(left, _LONGEST_WAIT)):
                self._update(watch)
        raise StopIteration

    def fileno(self) -> int:
        """Returns a descriptor for an event loop. When it is readable, call read()."""
        return int(library().rdmamap_watch_fd(self._open()))

    def read(self) -> list[Event]:
        """Returns the pending events without waiting. The list may be empty."""
        self._check_owner()
        self._update(self._open())
        return [self._pending.popleft() for _ in range(len(self._pending))]

    def close(self) -> None:
        self._watch = None

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> Handle:
        if not (watch := self._watch):
            raise ValueError("the watch is closed")
        return watch

    def _check_owner(self) -> None:
        """A forked child shares the descriptor, and would take away the parent's wake-ups."""
        if os.getpid() != self._pid:
            raise RuntimeError("this watch belongs to the parent process, so open a new one after a fork")

    def _update(self, watch: Handle) -> None:
        """If an exception such as KeyboardInterrupt interrupts this, the next call compares the answers again."""
        was_stale, self._stale = self._stale, True
        changed = library().rdmamap_watch_read(watch)
        if changed or was_stale or self._answers is None:
            self._compare()
        self._stale = False

    def _compare(self) -> None:
        try:
            answers = tuple(self._ask())
        except NoMap as error:
            if self._answers is not None:
                self._pending.append(Event("no-map", message=error.message))
            self._answers = None
            return
        if self._answers is None:
            self._pending.append(Event("resync", answers=answers))
        else:
            self._pending.extend(_changes(self._answers, answers))
        self._answers = answers
