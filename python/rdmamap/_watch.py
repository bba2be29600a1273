# SPDX-License-Identifier: BSD-2-Clause
"""Following the map. The waiting is done in Python, so signals interrupt it."""

from __future__ import annotations

import collections
import os
import select
import time
from typing import Callable, Iterator, Sequence

from ._answer import Answer
from ._changes import Event, changes
from ._errors import NoMap
from ._native import Handle, check, library

# How soon a thread that waits sees that another has closed the watch, in seconds.
_LONGEST_WAIT = 1.0


class Watch(Iterator[Event]):
    """The present state, and then each change. One thread at a time may read it; any may close it."""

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
        """For an event loop: when this is readable, call read()."""
        return int(library().rdmamap_watch_fd(self._open()))

    def read(self) -> list[Event]:
        """The events that are due, which may be none. It does not wait."""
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
        if os.getpid() != self._pid:
            raise RuntimeError("the watch is the parent process's, whose wake-ups this would take: open another")

    def _update(self, watch: Handle) -> None:
        """It stays stale if an exception, such as KeyboardInterrupt, cuts this short."""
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
            self._pending.extend(changes(self._answers, answers))
        self._answers = answers
