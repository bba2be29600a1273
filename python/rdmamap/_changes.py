# SPDX-License-Identifier: BSD-2-Clause
"""What differs between two lists of answers, as rdma-mapctl watch tells it."""

from __future__ import annotations

import dataclasses
from typing import Callable, Iterator, Sequence

from ._answer import FIELDS, Answer


@dataclasses.dataclass(frozen=True)
class Event:
    """event is "state", "added", "removed", "changed", "no-map" or "resync"."""

    event: str
    old: Answer | None = None
    new: Answer | None = None
    fields: tuple[str, ...] = ()  # those that changed
    message: str | None = None  # why there is no map
    answers: tuple[Answer, ...] = ()  # all that the watch selects in the map that this is from, best first


def _same_port(a: Answer, b: Answer) -> bool:
    return (a.ibdev_index, a.port) == (b.ibdev_index, b.port)


# How alike two answers of one place must be to be the same answer; each is tried in turn.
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


def changes(old: tuple[Answer, ...], new: tuple[Answer, ...]) -> list[Event]:
    places: dict[tuple[int | None, str | None], tuple[list[Answer], list[Answer]]] = {}
    for side, answers in enumerate((old, new)):
        for answer in answers:
            places.setdefault((answer.ifindex, answer.address), ([], []))[side].append(answer)
    return [_event(before, after, new) for sides in places.values() for before, after in _pair(*sides)
            if before != after]
